# yaml-language-server: $schema=../../docs/schemas/test-cases.json
# Pods beside Kueue, Karpenter, operators and GPU schedulers. The cases are model-written.

- name: three models on Karpenter are one term, so that the middle one is tried
  from: aws/karpenter-provider-aws#3569
  cluster:
    accelerators:
      h100:
        fragment:
          nodeSelector: {karpenter.k8s.aws/instance-gpu-name: h100}
      a100:
        fragment:
          nodeSelector: {karpenter.k8s.aws/instance-gpu-name: a100}
      l4:
        fragment:
          nodeSelector: {karpenter.k8s.aws/instance-gpu-name: l4}
  ask: {accelerator: 'h100,a100,l4'}
  expect:
    fits:
    - {karpenter.k8s.aws/instance-gpu-name: a100}
    fields: {spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/1: null}

- name: a PyTorch worker stays on the model that Kueue booked
  from: kubernetes-sigs/kueue#3400
  cluster:
    accelerators:
      h100:
        fragment:
          nodeSelector: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}
      a100:
        fragment:
          nodeSelector: {cloud.google.com/gke-accelerator: nvidia-tesla-a100}
  ask: {accelerator: 'h100,a100', gpu: '2'}
  annotations: {primary_container_name: null, kueue.x-k8s.io/workload: pytorchjob-run1}
  labels: {podtailor.io/role: worker, podtailor.io/computes: 'true', training.kubeflow.org/replica-type: worker, training.kubeflow.org/operator-name: pytorchjob-controller}
  metadata:
    ownerReferences:
    - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: j, uid: u1, controller: true}
  container:
    name: pytorch
    resources:
      requests: {nvidia.com/gpu: '2'}
      limits: {nvidia.com/gpu: '2'}
  spec:
    nodeSelector: {cloud.google.com/gke-accelerator: nvidia-tesla-a100}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: cloud.google.com/gke-accelerator
              operator: In
              values: [nvidia-h100-80gb]
          - matchExpressions:
            - key: cloud.google.com/gke-accelerator
              operator: In
              values: [nvidia-tesla-a100]
  expect:
    fits:
    - {cloud.google.com/gke-accelerator: nvidia-tesla-a100}
    misses:
    - {cloud.google.com/gke-accelerator: nvidia-h100-80gb}

- name: a fraction goes to the task, not to the sidecar ahead of it
  from: kai-scheduler/KAI-Scheduler#1520
  cluster:
    accelerators:
      half:
        resource: none
        fragment:
          metadata:
            annotations: {gpu-fraction: '0.5'}
          spec: {schedulerName: kai-scheduler}
  before:
  - {name: proxy, image: 'registry.example/proxy:1'}
  ask: {accelerator: half}
  expect:
    fields: {metadata/annotations/gpu-fraction-container-name: job}

- name: a whole card replaces a fraction, and KAI's mps switch goes with it
  from: kai-scheduler/KAI-Scheduler#1316
  cluster:
    accelerators:
      a100:
        fragment:
          nodeSelector: {nvidia.com/gpu.product: A100}
  annotations: {gpu-fraction: '0.5', mps: 'true'}
  ask: {accelerator: a100}
  expect:
    fields: {metadata/annotations/gpu-fraction: null, metadata/annotations/mps: null}

- name: half a card replaces 3 GB of one, since HAMi would read only the 3 GB
  from: Project-HAMi/HAMi#2036
  cluster:
    accelerators:
      half:
        fragment:
          containers:
          - name: primary
            resources:
              limits: {nvidia.com/gpumem-percentage: 50}
  container:
    resources:
      limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 3000}
  ask: {accelerator: half}
  expect:
    resources:
      job:
        both: {nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 50}

- name: no GPU means no need of an NVIDIA node, under Union's EKS Auto Mode values
  from: unionai/helm-charts charts/dataplane/examples/values.aws.eks-automode.yaml
  container:
    resources:
      limits: {nvidia.com/gpu: 1}
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: eks.amazonaws.com/instance-gpu-manufacturer
              operator: In
              values: [nvidia]
            - key: eks.amazonaws.com/instance-gpu-name
              operator: In
              values: [t4]
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  ask: {gpu: '0'}
  expect:
    fits:
    - {eks.amazonaws.com/instance-family: m7i}

- name: eight H100s replace one T4 and its count label
  from: kubernetes-sigs/kueue#931
  cluster:
    accelerators:
      h100:
        fragment:
          nodeSelector: {karpenter.k8s.aws/instance-gpu-name: h100}
  container:
    resources:
      limits: {nvidia.com/gpu: 1}
  spec:
    nodeSelector: {karpenter.k8s.aws/instance-gpu-count: '1', karpenter.k8s.aws/instance-gpu-name: t4}
  ask: {accelerator: h100, gpu: '8'}
  expect:
    fits:
    - {karpenter.k8s.aws/instance-gpu-count: '8', karpenter.k8s.aws/instance-gpu-name: h100}

- name: no GPU, but NVIDIA's runtime class stays, which CPU nodes lack
  offline: true
  from: flyteorg/flyte#6198
  container:
    resources:
      limits: {nvidia.com/gpu: 1}
  spec: {runtimeClassName: nvidia}
  ask: {gpu: '0'}
  expect:
    warns: [runtimeClassName]

- name: growth gives a Spark executor room outside its heap, and says that the heap stays
  from: kubeflow/spark-operator#817
  cluster:
    rules:
    - name: g
      growOnRetry:
        memory: {factor: 2, max: 64Gi}
  annotations: {primary_container_name: null}
  labels: {spark-role: executor}
  metadata:
    ownerReferences:
    - {apiVersion: v1, kind: Pod, name: driver, uid: u1, controller: true}
  container:
    name: spark-kubernetes-executor
    args: [executor]
    env:
    - {name: FLYTE_ATTEMPT_NUMBER, value: '2'}
    - {name: SPARK_EXECUTOR_MEMORY, value: 4096m}
    resources:
      requests: {memory: 4505Mi}
      limits: {memory: 4505Mi}
  expect:
    resources:
      spark-kubernetes-executor:
        both: {memory: 18020Mi}
    warns: [grow]

- name: an Argo pod's main container is the one that kubectl would pick
  from: argoproj/argo-workflows#7725
  metadata:
    name: wf-step-123
    labels: {podtailor.io/managed: 'true', workflows.argoproj.io/workflow: wf}
    annotations: {kubectl.kubernetes.io/default-container: main, podtailor.io/memory: 8Gi}
  before:
  - {name: wait, image: 'registry.example/argoexec:1'}
  container:
    name: main
    args: [run]
  expect:
    resources:
      main:
        both: {memory: 8Gi}
      wait:
        both: {}

- name: a Dask worker keeps the label that its ReplicaSet selects it by
  from: dask/dask-kubernetes, its operator's selectors
  cluster:
    rules:
    - name: team
      override:
        metadata:
          labels: {team: ml, tier: batch}
  labels: {team: vision, dask.org/component: worker}
  annotations: {primary_container_name: null}
  metadata:
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: w, uid: u1, controller: true}
  container:
    name: dask-worker
    args: [dask-worker]
  expect:
    fields: {metadata/labels/team: vision, metadata/labels/tier: batch}
    warns: [team]

- name: memory without a unit is a mistake
  ask: {memory: '64'}
  expect:
    denied: [64Gi]

- name: pods of other tenants are kept apart, as Kubernetes' own example does it
  cluster:
    templates:
      apart:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: pool
              labelSelector:
                matchExpressions:
                - {key: project, operator: Exists}
              mismatchLabelKeys: [project]
  ask: {template: apart}
  expect:
    fields: {spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/topologyKey: pool}

- name: a sidecar whose restartPolicy an old CRD pruned gets it back
  cluster:
    rules:
    - name: r
      defaults:
        containers:
        - {name: logs, image: 'registry.example/logs:1'}
  labels: {podtailor.io/role: worker, podtailor.io/computes: 'true', training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: '0'}
  metadata:
    ownerReferences:
    - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: j, uid: u1, controller: true}
  spec:
    initContainers:
    - {name: logs, image: 'registry.example/logs:1'}
  expect:
    fields: {spec/initContainers/logs/restartPolicy: Always, spec/containers/logs: null}

- name: an enforced label is never skipped on Dask's pod
  cluster:
    rules:
    - name: r
      enforce:
        metadata:
          labels: {team: ml}
  labels: {dask.org/component: worker, team: vision}
  metadata:
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: j, uid: u1, controller: true}
  expect:
    denied: [team]

- name: a pod that names only NVIDIA as its maker can move to Neuron
  cluster:
    accelerators:
      trn:
        resource: aws.amazon.com/neuron
        fragment:
          nodeSelector: {pool: trn}
  container:
    resources:
      limits: {nvidia.com/gpu: 1}
  spec:
    nodeSelector: {karpenter.k8s.aws/instance-gpu-manufacturer: nvidia}
  ask: {accelerator: trn}
  expect:
    fits:
    - {pool: trn}

- name: a toleration may compare numbers
  offline: true
  ask: {override: "tolerations: [{key: sla, operator: Gt, value: '950'}, {key: debt, operator: Lt, value: '-5'}]"}
  expect: {lists: {spec/tolerations/operator: [Gt, Lt]}}

- name: a toleration that compares needs a number
  ask: {override: "tolerations: [{key: sla, operator: Gt, value: '095'}]"}
  expect: {denied: [Gt needs a whole number]}

- name: a key can't both match and mismatch
  ask:
    override: |
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: pool, labelSelector: {}, matchLabelKeys: [team], mismatchLabelKeys: [team]}
  expect: {denied: [matchLabelKeys]}
