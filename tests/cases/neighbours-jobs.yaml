# yaml-language-server: $schema=../../docs/schemas/test-cases.json
# Jobs beside Kueue and their operators, as `podtailor test` takes them. The cases are model-written.

- name: a TFJob's sidecar is native in every role, and enforce reaches it by name
  cluster:
    rules:
      - {name: metrics, defaults: {containers: [{name: exporter, image: exporter}]}}
      - {name: small, enforce: {containers: [{name: exporter, resources: {limits: {memory: 64Mi}}}]}}
  pod:
    apiVersion: kubeflow.org/v1
    kind: TFJob
    metadata: &flyte {name: tune, labels: {execution-id: e7, node-id: n2}}
    spec:
      tfReplicaSpecs:
        PS: &replica {template: {spec: {containers: [{name: tensorflow, image: tune}]}}}
        Worker: *replica
  expect:
    roles:
      ps: &native
        lists: {spec/containers/name: [tensorflow]}
        fields:
          spec/initContainers/exporter/restartPolicy: Always
          spec/initContainers/exporter/resources/limits/memory: 64Mi
      worker: *native

- name: a JobSet's loaders stay off the GPUs, and the whole set joins the trainers' queue
  cluster:
    accelerators: {l40s: {fragment: {nodeSelector: {model: l40s}}}}
    rules: [{name: queue, when: {gpu: true}, override: {metadata: {labels: {kueue.x-k8s.io/queue-name: cards}}}}]
  pod:
    apiVersion: jobset.x-k8s.io/v1alpha2
    kind: JobSet
    metadata: *flyte
    spec:
      replicatedJobs:
        - name: loaders
          template:
            spec:
              template:
                metadata: &asks {annotations: {podtailor.io/accelerator: l40s}}
                spec: {containers: [{name: load, image: tune}]}
        - name: trainers
          template:
            spec:
              template:
                metadata: *asks
                spec: {containers: [{name: train, image: tune, resources: {limits: {nvidia.com/gpu: 3}}}]}
  expect:
    fields: {metadata/labels/kueue.x-k8s.io~1queue-name: cards}
    roles:
      loaders: {resources: {load: {}}, fields: {spec/nodeSelector: null}}
      trainers: {resources: {train: {both: {nvidia.com/gpu: 3}}}, fields: {spec/nodeSelector/model: l40s}}

- name: a Ray head that works alone counts its fraction as one GPU
  cluster: {accelerators: {part: {resource: none, fragment: {metadata: {annotations: {gpu-memory: "8000"}}}}}}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata: *flyte
    spec:
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {num-gpus: "4"}
          template:
            metadata: {annotations: {podtailor.io/accelerator: part}}
            spec: {containers: [{name: ray-head, image: tune, resources: {limits: {nvidia.com/gpu: 4}}}]}
  expect: {fields: {spec/rayClusterSpec/headGroupSpec/rayStartParams/num-gpus: "1"}}
