# Retries that know why the earlier attempts failed.

- name: an exception grows nothing
  from: apache/airflow#37288
  cluster: &grow {rules: [{name: grow, growOnRetry: {memory: {factor: 2, max: 256Gi, after: [OutOfMemory]}}}]}
  container: {env: [{name: FLYTE_ATTEMPT_NUMBER, value: "1"}], resources: {requests: {memory: 8Gi}, limits: {memory: 8Gi}}}
  ask: {failures: Error}
  expect: {resources: {job: {both: {memory: 8Gi}}}}

- name: one kill in three failures doubles once
  from: flyteorg/flyte#2234
  cluster: *grow
  container: {env: [{name: FLYTE_ATTEMPT_NUMBER, value: "3"}], resources: {requests: {memory: 8Gi}, limits: {memory: 8Gi}}}
  ask: {failures: "NodeLost,OutOfMemory,Error"}
  expect: {resources: {job: {both: {memory: 16Gi}}}}

- name: a failure that nobody saw counts as a kill
  cluster: *grow
  container: {env: [{name: FLYTE_ATTEMPT_NUMBER, value: "2"}], resources: {requests: {memory: 8Gi}, limits: {memory: 8Gi}}}
  ask: {failures: Error}
  expect: {resources: {job: {both: {memory: 16Gi}}}}

- name: two lost nodes take Flyte 2's first attempt off spot
  from: flyteorg/flyte#7911
  cluster:
    rules:
    - {name: spot, defaults: {nodeSelector: {capacity: spot}}}
    - {name: steady, when: {failures: {NodeLost: {min: 2}}}, override: {nodeSelector: {capacity: on-demand}}}
  container: {env: [{name: FLYTE_ATTEMPT_NUMBER, value: "0"}]}
  ask: {failures: "NodeLost,NodeLost"}
  expect: {fields: {spec/nodeSelector/capacity: on-demand}}
