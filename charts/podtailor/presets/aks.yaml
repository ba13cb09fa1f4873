# Azure Kubernetes Service: GPU models under node auto-provisioning, and Spot nodes for interruptible tasks.
# `sku` is the taint that Azure's guides put on GPU pools.
apiVersion: podtailor.io/v1alpha1
kind: ClusterTailorPolicy
metadata:
  name: 00-preset-aks # sorts first, so that your own policies win
spec:
  accelerators:
    t4:
      fragment:
        nodeSelector: {karpenter.azure.com/sku-gpu-name: T4}
        tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
    v100:
      fragment:
        nodeSelector: {karpenter.azure.com/sku-gpu-name: V100}
        tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
    a10:
      fragment:
        nodeSelector: {karpenter.azure.com/sku-gpu-name: A10}
        # These sizes have a sixth, a third and a half of a card, and count that as one GPU.
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: node.kubernetes.io/instance-type
                      operator: NotIn
                      values: [Standard_NV6ads_A10_v5, Standard_NV12ads_A10_v5, Standard_NV18ads_A10_v5]
        tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
    a100:
      fragment:
        nodeSelector: {karpenter.azure.com/sku-gpu-name: A100}
        tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
    h100:
      fragment:
        nodeSelector: {karpenter.azure.com/sku-gpu-name: H100}
        tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
    h200:
      fragment:
        nodeSelector: {karpenter.azure.com/sku-gpu-name: H200}
        tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
  rules:
    # Flyte sets the label to "false" once an interruptible task has had repeated system failures.
    - name: spot
      when: {podSelector: {matchLabels: {interruptible: "true"}}}
      defaults:
        nodeSelector: {kubernetes.azure.com/scalesetpriority: spot}
        tolerations: [{key: kubernetes.azure.com/scalesetpriority, operator: Exists, effect: NoSchedule}]
    - name: not-spot
      when: {podSelector: {matchLabels: {interruptible: "false"}}}
      defaults:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
