# yaml-language-server: $schema=../../docs/schemas/test-cases.json
# One case for each main rule of the reference. The cases are model-written.

- name: leave the GPU pool, and use a scratch disk
  spec: {nodeSelector: {gpu: "true", zone: a}}
  ask:
    override: |
      remove: {nodeLabels: [gpu], tolerations: [gpu]}
      nodeSelector: {cuda: 12.10}
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: primary
          volumeMounts: [{name: scratch, mountPath: /scratch}]
  expect:
    fields: {spec/nodeSelector: {zone: a, cuda: "12.10"}}
    lists: {spec/containers/job/volumeMounts/mountPath: [/scratch]}

- name: only training gets the GPUs
  container: {env: [{name: FLYTE_INTERNAL_TASK_NAME, value: flows.vision.train}]}
  ask:
    gpu: "1"
    tasks: |
      "*.train": {gpu: 4, memory: 64Gi}
      "*.report": {cpu: 2}
  expect:
    resources: {job: {both: {nvidia.com/gpu: 4, memory: 64Gi}}}

- name: a launch adds a template to the task's own
  namespace: {templates: {training: {serviceAccountName: trainer}, large: {nodeSelector: {size: large}}}}
  ask: {override-template: training, tasks.mine: '{"*": {override-template: +large}}'}
  expect: {fields: {spec/serviceAccountName: trainer, spec/nodeSelector/size: large}}

- name: every mistake at once
  ask: {memory: 16GB, override: "toleration: [{key: spot}]"}
  expect:
    denied: ["'16GB' is not a quantity; write 16Gi", "did you mean tolerations?"]

- name: a preset's card, tuned to your machines
  cluster: {accelerators: {h100: {fragment: {nodeSelector: {model: h100}}}}}
  namespace: {accelerators: {h100: {extends: h100, maxCount: 8, perGpu: {cpu: 24}}}}
  ask: {accelerator: h100, gpu: "2"}
  expect: {fits: [{model: h100}], resources: {job: {both: {cpu: 48, nvidia.com/gpu: 2}}}}

- name: any of several models
  cluster:
    accelerators:
      h100: {fragment: {nodeSelector: {model: h100}}}
      a100: {fragment: {nodeSelector: {model: a100}}}
  ask: {accelerator: "h100,a100"}
  expect: {fits: [{model: h100}, {model: a100}], misses: [{model: t4}]}

- name: a MIG slice, or another vendor's card
  cluster: {accelerators: {slice: {resource: nvidia.com/mig-1g.10gb}, mi300: {resource: amd.com/gpu}}}
  container: {resources: {limits: {gpu: 2}}}
  ask: {accelerator: mi300}
  expect: {resources: {job: {both: {amd.com/gpu: 2}}}, lists: {spec/tolerations/key: [amd.com/gpu]}}

- name: a share of a card, from HAMi
  cluster:
    accelerators:
      small: {fragment: {containers: [{name: primary, resources: {limits: {nvidia.com/gpumem: 4000}}}]}}
  ask: {accelerator: small}
  expect: {resources: {job: {both: {nvidia.com/gpu: 1, nvidia.com/gpumem: 4000}}}}

- name: a fraction of a card, from the KAI scheduler
  cluster:
    accelerators:
      quarter:
        resource: none
        fragment: {metadata: {annotations: {gpu-fraction: "0.25"}}, spec: {schedulerName: kai-scheduler}}
  ask: {accelerator: quarter}
  expect: {fields: {metadata/annotations/gpu-fraction: "0.25"}, resources: {job: {both: {}}}}

- name: a claim, by Dynamic Resource Allocation
  cluster: {accelerators: {h100: {claimTemplate: one-h100}}}
  ask: {accelerator: h100, gpu: "2"}
  expect: {lists: {spec/containers/job/resources/claims/name: [podtailor-gpu-0, podtailor-gpu-1]}}

- name: a rule follows the final GPU count
  cluster:
    rules:
      - {name: gpus, when: {gpu: true}, defaults: {nodeSelector: {pool: gpu}}}
      - {name: cpus, when: {gpu: false}, defaults: {nodeSelector: {pool: cpu}}}
  container: {resources: {limits: {nvidia.com/gpu: 2}}}
  ask: {gpu: "0"}
  expect: {fits: [{pool: cpu}], misses: [{pool: gpu}]}

- name: tasks of 200Gi and more go to the large pool
  cluster:
    rules:
      - {name: large, when: {requests: {memory: {min: 200Gi}}}, override: {nodeSelector: {pool: large}}}
  ask: {memory: 256Gi}
  expect: {fits: [{pool: large}], misses: [{pool: general}]}

- name: from the third attempt, leave spot nodes
  cluster:
    rules:
      - {name: spot, defaults: {nodeSelector: {capacity: spot}}}
      - {name: steady, when: {attempt: {min: 3}}, override: {nodeSelector: {capacity: on-demand}}}
  container: {env: [{name: FLYTE_ATTEMPT_NUMBER, value: "2"}]}
  expect: {fits: [{capacity: on-demand}], misses: [{capacity: spot}]}

- name: label every pod with its project's cost centre
  cluster:
    substitute: true
    rules:
      - {name: cost, enforce: {metadata: {labels: {cost-centre: "ml-${pod.labels.project}"}}}}
  labels: {project: vision}
  expect: {fields: {metadata/labels/cost-centre: ml-vision}}

- name: a namespace can only tighten
  cluster: {guardrails: {maxResources: {"nvidia.com/mig-*": 4}}}
  namespace: {guardrails: {maxResources: {"nvidia.com/mig-*": 16}}}
  container: {resources: {limits: {nvidia.com/mig-1g.10gb: 8}}}
  expect: {denied: ["total 8, above 4"]}

- name: no task runs over 48 hours
  cluster: {guardrails: {maxActiveDeadlineSeconds: 172800}}
  ask: {override: "activeDeadlineSeconds: 604800"}
  expect: {fields: {spec/activeDeadlineSeconds: 172800}, warns: ["604800 is above the limit"]}

- name: four layers, each winning one resource
  cluster:
    platformDefaults: {cpu: 100m, memory: 500Mi, ephemeral-storage: 2Gi}
    templates:
      base: {containers: [{name: primary, resources: {requests: {cpu: 8, memory: 8Gi, gpu: 1}}}]}
  container: {resources: {requests: {cpu: 3, memory: 500Mi, ephemeral-storage: 2Gi}}}
  ask: {template: base, gpu: "4"}
  expect:
    resources:
      job:
        requests: {ephemeral-storage: 2Gi, memory: 8Gi, cpu: 3, nvidia.com/gpu: 4}
        limits: {nvidia.com/gpu: 4}

- name: the same key is replaced, and other keys hold
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: size, operator: In, values: [nano]}, {key: zone, operator: In, values: [a]}]
  ask: {override: "nodeSelector: {size: large}"}
  expect:
    fits: [{size: large, zone: a}]
    misses: [{size: nano, zone: a}, {size: large, zone: b}]

- name: a raised request lifts the old limit, and a limit can be removed
  container: {resources: {requests: {cpu: 2, memory: 2Gi}, limits: {cpu: 2, memory: 2Gi}}}
  ask: {override: "containers: [{name: primary, resources: {requests: {memory: 6Gi}, limits: {cpu: none}}}]"}
  expect:
    resources: {job: {requests: {cpu: 2, memory: 6Gi}, limits: {memory: 6Gi}}}
    warns: [the limit is now 6Gi]
