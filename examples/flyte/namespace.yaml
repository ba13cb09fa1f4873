# Two fixes that need no change to any task. Apply them in your project's namespace.

# Flyte copies a PodTemplate's annotations to the pod. This one names itself,
# so that its sizes beat Flyte's defaults.
apiVersion: v1
kind: PodTemplate
metadata:
  name: whole-node
template:
  metadata:
    annotations:
      podtailor.io/template: whole-node
  spec:
    containers:
      - name: primary
        image: noop
        resources:
          requests: {cpu: "55", memory: 400Gi}
          limits: {cpu: "55", memory: 400Gi}
---
# Every pod of the namespace runs on a dedicated, tainted pool.
apiVersion: podtailor.io/v1alpha1
kind: TailorPolicy
metadata:
  name: dedicated-pool
spec:
  rules:
    - name: pool
      enforce:
        nodeSelector: {dedicated: pipelines}
        tolerations: [{key: dedicated, value: pipelines, effect: NoSchedule}]
