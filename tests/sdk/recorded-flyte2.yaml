amd:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {amd.com/gpu: '1', cpu: '1', memory: 1Gi}
        requests: {amd.com/gpu: '1', cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: amd-mi300x, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [amd-mi300x]
burstable:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '2', ephemeral-storage: 5Gi, memory: 3Gi}
        requests: {cpu: '1', ephemeral-storage: 5Gi, memory: 2Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
gaudi:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', habana.ai/gaudi: '1', memory: 1Gi}
        requests: {cpu: '1', habana.ai/gaudi: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: habana-gaudi-dl1, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [habana-gaudi-dl1]
h200:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '2'}
        requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '2'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: nvidia-h200, effect: NoSchedule}
    shm:
    - name: flyte-shm
      emptyDir: {medium: Memory, sizeLimit: '0'}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [nvidia-h200]
l4:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: nvidia-l4, effect: NoSchedule}
    shm:
    - name: flyte-shm
      emptyDir: {medium: Memory, sizeLimit: 2Gi}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [nvidia-l4]
neuron:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {aws.amazon.com/neuron: '1', cpu: '1', memory: 1Gi}
        requests: {aws.amazon.com/neuron: '1', cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: aws-neuron-trn1, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [aws-neuron-trn1]
plain:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
private:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes._Privatex, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes._Private_
raw:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: raw, example.com/launch: 'yes'}
    containers:
      POD:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: raw
    copilot: true
slice:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, platform.union.ai/gpu-partition-slices: '1', project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: nvidia-tesla-a100, effect: NoSchedule}
    - {key: k8s.amazonaws.com/gpu-partition-size, operator: Equal, value: 1g.5gb, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [nvidia-tesla-a100]
            - key: k8s.amazonaws.com/gpu-partition-size
              operator: In
              values: [1g.5gb]
tailored:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: shapes.plain, example.com/launch: 'yes', podtailor.io/explicit-resources: cpu, podtailor.io/memory: 8Gi, primary_container_name: primary}
    containers:
      primary:
        limits: {cpu: '2', memory: 1Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '2', memory: 1Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: k8s.amazonaws.com/accelerator, operator: Equal, value: nvidia-l4, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [nvidia-l4]
tailored-watched:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: shapes.plain, team: vision, example.com/launch: 'yes', podtailor.io/explicit-resources: 'cpu,memory', podtailor.io/gpu: '2', podtailor.io/primary-container: primary}
    containers:
      logs:
        limits: {cpu: '0', memory: '0'}
        requests: {cpu: '0', memory: '0'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
      primary:
        limits: {cpu: '2', memory: 4Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '2', memory: 4Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
      fetch:
        limits: {cpu: '0', memory: '0'}
        requests: {cpu: '0', memory: '0'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
      ollama:
        limits: {cpu: '1', memory: 20Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '1', memory: 20Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    nodeSelector: {disk: ssd}
tpu:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes', primary_container_name: POD}
    containers:
      POD:
        limits: {cpu: '1', google.com/tpu: '1', memory: 1Gi}
        requests: {cpu: '1', google.com/tpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {key: cloud.google.com/gke-tpu-accelerator, operator: Equal, value: tpu-v5p-slice, effect: NoSchedule}
    - {key: cloud.google.com/gke-tpu-topology, operator: Equal, value: 2x2x1, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: cloud.google.com/gke-tpu-accelerator
              operator: In
              values: [tpu-v5p-slice]
            - key: cloud.google.com/gke-tpu-topology
              operator: In
              values: [2x2x1]
watched:
  Pod:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, team: vision, example.com/launch: 'yes'}
    containers:
      logs:
        limits: {cpu: '0', memory: '0'}
        requests: {cpu: '0', memory: '0'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
      primary:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
      fetch:
        limits: {cpu: '0', memory: '0'}
        requests: {cpu: '0', memory: '0'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
      ollama:
        limits: {cpu: '1', memory: 20Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '1', memory: 20Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    nodeSelector: {disk: ssd}
ray:
  RayJob.spec.rayClusterSpec.headGroupSpec.template:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: shapes.plain, example.com/launch: 'yes', podtailor.io/explicit-resources: 'cpu,memory', podtailor.io/roles: '{"head":{"memory":"16Gi"}}'}
    containers:
      ray-head:
        limits: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
  RayJob.spec.rayClusterSpec.workerGroupSpecs.0.template:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: shapes.plain, example.com/launch: 'yes', podtailor.io/explicit-resources: 'cpu,memory', podtailor.io/roles: '{"head":{"memory":"16Gi"}}'}
    containers:
      ray-worker:
        limits: {cpu: '2', memory: 4Gi, nvidia.com/gpu: '1'}
        requests: {cpu: '2', memory: 4Gi, nvidia.com/gpu: '1'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
  RayJob.spec.rayClusterSpec.workerGroupSpecs.1.template:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: shapes.plain, example.com/launch: 'yes', podtailor.io/explicit-resources: 'cpu,memory', podtailor.io/roles: '{"head":{"memory":"16Gi"}}'}
    containers:
      ray-worker:
        limits: {cpu: '3', memory: 4Gi, nvidia.com/gpu: '2'}
        requests: {cpu: '3', memory: 4Gi, nvidia.com/gpu: '2'}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
    tolerations:
    - {effect: NoSchedule, key: k8s.amazonaws.com/accelerator, operator: Equal, value: nvidia-tesla-t4}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: k8s.amazonaws.com/accelerator
              operator: In
              values: [nvidia-tesla-t4]
  RayJob.spec.submitterPodTemplate:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, project: vision, task-name: shapes.plain, example.com/launch: 'yes'}
    containers:
      ray-job-submitter:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: 500m, memory: 200Mi}
clustered:
  JobSet.spec.replicatedJobs.0.template.spec.template:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: clustered.ddp, example.com/launch: 'yes', podtailor.io/gpu: '2'}
    containers:
      primary:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: clustered.ddp
elastic:
  PyTorchJob.spec.pytorchReplicaSpecs.Worker.template:
    marks: {action: a0, attempt: '1', domain: staging, flyte.org/action: a0, flyte.org/action-type: task, flyte.org/domain: staging, flyte.org/is-root: 'true', flyte.org/managed: 'true', flyte.org/project: vision, organization: flyte, podtailor.io/managed: 'true', project: vision, task-name: shapes.plain, example.com/launch: 'yes', podtailor.io/shm: 1Gi}
    containers:
      pytorch:
        limits: {cpu: '1', memory: 1Gi}
        requests: {cpu: '1', memory: 1Gi}
        FLYTE_ATTEMPT_NUMBER: '0'
        FLYTE_INTERNAL_TASK_NAME: shapes.plain
