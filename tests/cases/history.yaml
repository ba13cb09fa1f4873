# Sizes from a task's history.

- name: requests follow the profile, and limits stay
  from: kubernetes/autoscaler#3766
  cluster: &sized {rules: [{name: history, sizeFromHistory: {memory: {max: 256Gi}, cpu: {}}}]}
  objects:
  - &profile
    apiVersion: podtailor.io/v1alpha1
    kind: TaskProfile
    metadata: {name: train}
    spec: {project: vision, domain: production, task: flows-train, asked: {cpu: "8", memory: 64Gi}, requests: {cpu: "3", memory: 18Gi}}
  labels: &labels {project: vision, domain: production, task-name: flows-train}
  container: &asked {resources: {requests: {cpu: 8, memory: 64Gi}, limits: {cpu: 8, memory: 64Gi}}}
  expect: {resources: {job: {requests: {cpu: 3, memory: 18Gi}, limits: {cpu: 8, memory: 64Gi}}}}

- name: a newly typed size starts a new history
  cluster: *sized
  objects: [*profile]
  labels: *labels
  container: *asked
  ask: {memory: 128Gi}
  expect: {resources: {job: {both: {cpu: 8, memory: 128Gi}}}}

- name: a task that needs more starts with a higher limit
  cluster: *sized
  objects:
  - <<: *profile
    spec: {project: vision, domain: production, task: flows-train, asked: {cpu: "8", memory: 64Gi}, requests: {cpu: "8", memory: 90Gi}, limits: {memory: 128Gi}}
  labels: *labels
  container: *asked
  expect: {resources: {job: {requests: {cpu: 8, memory: 90Gi}, limits: {cpu: 8, memory: 128Gi}}}}

- name: a retry gets all that it asked for
  cluster: *sized
  objects: [*profile]
  labels: *labels
  container: {<<: *asked, env: [{name: FLYTE_ATTEMPT_NUMBER, value: "1"}]}
  expect: {resources: {job: {both: {cpu: 8, memory: 64Gi}}}}

- name: a small request goes no lower than a quarter of itself, and cpu is never raised
  cluster: *sized
  objects:
  - <<: *profile
    spec: {project: vision, domain: production, task: flows-train, asked: {cpu: "8", memory: 64Gi}, requests: {cpu: "3", memory: 1Gi}}
  labels: *labels
  container: {resources: {requests: {cpu: 1, memory: 8Gi}, limits: {cpu: 8, memory: 64Gi}}}
  expect: {resources: {job: {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 8, memory: 64Gi}}}}

- name: a retry that grew says what it asked for, though it has no profile yet
  cluster: {rules: [{name: history, sizeFromHistory: {memory: {max: 256Gi}}, growOnRetry: {memory: {factor: 2, max: 256Gi}}}]}
  labels: *labels
  container: {<<: *asked, env: [{name: FLYTE_ATTEMPT_NUMBER, value: "1"}]}
  expect:
    resources: {job: {both: {cpu: 8, memory: 128Gi}}}
    fields: {metadata/labels/podtailor.io~1asked: 8_64Gi}
