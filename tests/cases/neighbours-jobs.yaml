# yaml-language-server: $schema=../../docs/schemas/test-cases.json
# Jobs beside Kueue and their operators. The cases are model-written.

- name: Ray still has its GPUs when they come by claim
  from: ray-project/kuberay#3527
  cluster:
    accelerators:
      claimed: {claimTemplate: one-gpu}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: run1-n0-0
      labels: {execution-id: run1, node-id: n0, task-name: flows-train}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/accelerator: claimed, podtailor.io/gpu: '2'}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: w
          replicas: 2
          maxReplicas: 2
          rayStartParams: {num-gpus: '1'}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/accelerator: claimed, podtailor.io/gpu: '2'}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
                  limits: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
      submitterPodTemplate:
        metadata:
          labels: {execution-id: run1, node-id: n0, task-name: flows-train}
          annotations: {podtailor.io/accelerator: claimed, podtailor.io/gpu: '2'}
        spec:
          restartPolicy: Never
          containers:
          - name: ray-job-submitter
            image: registry.example/train:1
            env:
            - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
            resources:
              requests: {cpu: '1', memory: 1Gi}
              limits: {cpu: '1', memory: 1Gi}
  expect:
    fields: {spec/rayClusterSpec/workerGroupSpecs/0/rayStartParams/num-gpus: '2'}

- name: a rule's sidecar lets Flyte 2's JobSet finish
  from: kubeflow/katib#1042
  cluster:
    rules:
    - name: logs
      defaults:
        containers:
        - {name: logs, image: 'registry.example/logs:1'}
  pod:
    apiVersion: jobset.x-k8s.io/v1alpha2
    kind: JobSet
    metadata:
      name: run1-n0-0
      labels: {flyte.org/run: r1, flyte.org/action: a1, attempt: '1', task-name: env.train}
    spec:
      replicatedJobs:
      - name: workers
        replicas: 1
        template:
          spec:
            parallelism: 2
            completions: 2
            completionMode: Indexed
            template:
              metadata:
                labels: {flyte.org/run: r1, flyte.org/action: a1, attempt: '1', task-name: env.train}
                annotations: {}
              spec:
                restartPolicy: Never
                containers:
                - name: primary
                  image: registry.example/train:1
                  env:
                  - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                  resources:
                    requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
                    limits: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
  expect:
    roles:
      worker:
        fields: {spec/initContainers/logs/restartPolicy: Always}

- name: a PyTorchJob hears that its process count is stale
  from: kubeflow/trainer#1992
  pod:
    apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    metadata:
      name: run1-n0-0
      labels: {execution-id: run1, node-id: n0, task-name: flows-train}
    spec:
      elasticPolicy: {nProcPerNode: 4, minReplicas: 1, maxReplicas: 1}
      pytorchReplicaSpecs:
        Worker:
          replicas: 1
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/tasks: '{"*": {"gpu": 2}}'}
            spec:
              restartPolicy: Never
              containers:
              - name: pytorch
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
                  limits: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
  expect:
    warns: [nProcPerNode]

- name: less memory than Ray's object store is pointed out
  from: ray-project/kuberay#201
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: run1-n0-0
      labels: {execution-id: run1, node-id: n0, task-name: flows-train}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/memory: 4Gi}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: w
          replicas: 2
          maxReplicas: 2
          rayStartParams: {object-store-memory: '6000000000'}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/memory: 4Gi}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
                  limits: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
      submitterPodTemplate:
        metadata:
          labels: {execution-id: run1, node-id: n0, task-name: flows-train}
          annotations: {podtailor.io/memory: 4Gi}
        spec:
          restartPolicy: Never
          containers:
          - name: ray-job-submitter
            image: registry.example/train:1
            env:
            - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
            resources:
              requests: {cpu: '1', memory: 1Gi}
              limits: {cpu: '1', memory: 1Gi}
  expect:
    warns: [object-store-memory]

- name: another model for a mixed Ray cluster gives its CPU group no GPU
  from: flyteorg/flyte#4377
  cluster:
    accelerators:
      h100:
        fragment:
          nodeSelector: {k8s.amazonaws.com/accelerator: nvidia-h100}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: run1-n0-0
      labels: {execution-id: run1, node-id: n0, task-name: flows-train}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/accelerator: h100}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: cpu
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/accelerator: h100}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '16', memory: 64Gi}
                  limits: {cpu: '16', memory: 64Gi}
        - groupName: gpu
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {podtailor.io/accelerator: h100}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '8', memory: 32Gi, nvidia.com/gpu: '2'}
                  limits: {cpu: '8', memory: 32Gi, nvidia.com/gpu: '2'}
      submitterPodTemplate:
        metadata:
          labels: {execution-id: run1, node-id: n0, task-name: flows-train}
          annotations: {podtailor.io/accelerator: h100}
        spec:
          restartPolicy: Never
          containers:
          - name: ray-job-submitter
            image: registry.example/train:1
            env:
            - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
            resources:
              requests: {cpu: '1', memory: 1Gi}
              limits: {cpu: '1', memory: 1Gi}
  expect:
    roles:
      cpu:
        resources:
          ray-worker:
            both: {cpu: 16, memory: 64Gi}

- name: an enforced queue reaches a PyTorchJob itself
  from: flyteorg/flyte#7835
  cluster:
    rules:
    - name: q
      enforce:
        metadata:
          labels: {kueue.x-k8s.io/queue-name: team}
  pod:
    apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    metadata:
      name: run1-n0-0
      labels: {execution-id: run1, node-id: n0, task-name: flows-train}
    spec:
      pytorchReplicaSpecs:
        Master:
          replicas: 1
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: pytorch
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
                  limits: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
        Worker:
          replicas: 1
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, task-name: flows-train}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: pytorch
                image: registry.example/train:1
                env:
                - {name: FLYTE_ATTEMPT_NUMBER, value: '0'}
                resources:
                  requests: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
                  limits: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '4'}
  expect:
    fields: {metadata/labels/kueue.x-k8s.io~1queue-name: team}

- name: Ray's head and workers never end, so their sidecars stay ordinary
  cluster:
    rules:
    - name: r
      defaults:
        containers:
        - {name: logs, image: 'registry.example/logs:1'}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: j
      labels: {execution-id: run1, node-id: n0}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: w
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
                  limits: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
  expect:
    roles:
      head:
        lists:
          spec/containers/name: [ray-head, logs]
      worker:
        lists:
          spec/containers/name: [ray-worker, logs]

- name: a rule's default doesn't replace the job's own queue
  cluster:
    rules:
    - name: r
      defaults:
        metadata:
          labels: {kueue.x-k8s.io/queue-name: default}
  pod:
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: j
      labels: {execution-id: run1, node-id: n0, kueue.x-k8s.io/queue-name: mine}
    spec:
      template:
        metadata:
          labels: {execution-id: run1, node-id: n0}
          annotations: {}
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: registry.example/train:1
            resources:
              requests: {cpu: '2', memory: 8Gi}
              limits: {cpu: '2', memory: 8Gi}
  expect:
    fields: {metadata/labels/kueue.x-k8s.io~1queue-name: mine}

- name: a queue for GPU pods reaches a RayJob whose head has none
  cluster:
    rules:
    - name: r
      when: {gpu: true}
      enforce:
        metadata:
          labels: {kueue.x-k8s.io/queue-name: gpus}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: j
      labels: {execution-id: run1, node-id: n0}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: w
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
                  limits: {cpu: '2', memory: 8Gi, nvidia.com/gpu: '1'}
  expect:
    fields: {metadata/labels/kueue.x-k8s.io~1queue-name: gpus}

- name: GPUs that `roles` gives one group count too
  cluster:
    accelerators:
      h100:
        fragment:
          nodeSelector: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: j
      labels: {execution-id: run1, node-id: n0}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {podtailor.io/accelerator: h100, podtailor.io/roles: '{gpu: {gpu: 4}}'}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: cpu
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {podtailor.io/accelerator: h100, podtailor.io/roles: '{gpu: {gpu: 4}}'}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        - groupName: gpu
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {podtailor.io/accelerator: h100, podtailor.io/roles: '{gpu: {gpu: 4}}'}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
  expect:
    roles:
      cpu:
        resources:
          ray-worker:
            both: {cpu: 2, memory: 8Gi}

- name: a Ray group can't give its pods another project
  cluster:
    projects: [vision]
    guardrails:
      maxResources: {cpu: 4}
  pod:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: j
      labels: {execution-id: run1, node-id: n0, project: vision}
    spec:
      entrypoint: run
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-head
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
        workerGroupSpecs:
        - groupName: w
          replicas: 2
          maxReplicas: 2
          rayStartParams: {}
          template:
            metadata:
              labels: {execution-id: run1, node-id: n0, project: speech}
              annotations: {}
            spec:
              restartPolicy: Never
              containers:
              - name: ray-worker
                image: registry.example/train:1
                resources:
                  requests: {cpu: '2', memory: 8Gi}
                  limits: {cpu: '2', memory: 8Gi}
          labels: {project: speech}
  expect:
    denied: [project]
