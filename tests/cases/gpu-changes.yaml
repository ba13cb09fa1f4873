# yaml-language-server: $schema=../../docs/schemas/test-cases.json
# What goes with the old device, and what stays. The cases are model-written.

# Node labels.

- name: another model takes the old one's manufacturer, memory and count, on every platform
  cluster: &h100 {accelerators: {h100: {fragment: {nodeSelector: {nvidia.com/gpu.product: H100}}}}}
  ask: {accelerator: h100}
  container: &one-card {resources: {limits: {nvidia.com/gpu: 1}}}
  spec:
    nodeSelector:
      zone: a
      nvidia.com/gpu.product: T4
      nvidia.com/gpu.memory: "15360"
      nvidia.com/gpu.count: "1"
      nvidia.com/gpu.family: turing
      karpenter.k8s.aws/instance-gpu-memory: "16384"
      eks.amazonaws.com/instance-gpu-count: "1"
      karpenter.azure.com/sku-gpu-manufacturer: nvidia
      cloud.google.com/gke-accelerator-count: "1"
  expect: {fields: {spec/nodeSelector: {zone: a, nvidia.com/gpu.product: H100}}}

- name: the same model keeps them
  cluster: *h100
  ask: {accelerator: h100}
  container: *one-card
  spec: {nodeSelector: &same {nvidia.com/gpu.product: H100, nvidia.com/gpu.memory: "81559", nvidia.com/gpu.count: "8"}}
  expect: {fields: {spec/nodeSelector: *same}}

- name: a list that adds models to the pod's own takes them, or the others could never be chosen
  cluster:
    accelerators:
      h100: {fragment: {nodeSelector: {nvidia.com/gpu.product: H100}}}
      h200: {fragment: {nodeSelector: {nvidia.com/gpu.product: H200}}}
  ask: {accelerator: "h100,h200"}
  container: *one-card
  spec: {nodeSelector: *same}
  expect: {fits: [{nvidia.com/gpu.product: H200, nvidia.com/gpu.memory: "143771"}]}

- name: another model from an override takes them too
  ask: {override: "nodeSelector: {nvidia.com/gpu.product: L4}"}
  container: *one-card
  spec: {nodeSelector: *same}
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.product: L4}}}

- name: so does a model that enforce puts in place of the pod's
  cluster: {rules: [{name: l4, enforce: {nodeSelector: {nvidia.com/gpu.product: L4}, remove: {nodeLabels: [nvidia.com/gpu.product]}}}]}
  container: *one-card
  spec: {nodeSelector: *same}
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.product: L4}}}

- name: an override that names the same model under another label keeps them
  ask: {override: "nodeSelector: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}"}
  container: *one-card
  spec: {nodeSelector: *same}
  expect: {fields: {spec/nodeSelector: {<<: *same, cloud.google.com/gke-accelerator: nvidia-h100-80gb}}}

- name: another vendor's card takes the manufacturer, though the pod names no model
  cluster: {accelerators: {gaudi: {resource: habana.ai/gaudi}}}
  ask: {accelerator: gaudi}
  container: *one-card
  spec: {nodeSelector: {zone: a, kubernetes.azure.com/accelerator: nvidia}}
  expect: {fields: {spec/nodeSelector: {zone: a}}}

- name: a template that takes the last GPU takes the model and all that describes it
  cluster: {templates: {cpu-only: {containers: [{name: primary, resources: {limits: {gpu: 0}}}]}}}
  ask: {override-template: cpu-only}
  container: *one-card
  spec: {nodeSelector: {<<: *same, zone: a, cloud.google.com/gke-gpu: "true"}}
  expect: {fields: {spec/nodeSelector: {zone: a}}}

- name: a pod that names no model keeps the label that narrows the accelerator
  cluster: *h100
  ask: {accelerator: h100}
  container: *one-card
  spec: {nodeSelector: {nvidia.com/gpu.memory: "81559"}}
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.memory: "81559", nvidia.com/gpu.product: H100}}}

- name: more cards take the count label alone
  ask: {gpu: "4"}
  container: *one-card
  spec: &counted {nodeSelector: {nvidia.com/gpu.count: "1", nvidia.com/gpu.memory: "15360"}}
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.memory: "15360"}}}

- name: more cards from a template take it too
  cluster: {templates: {large: {containers: [{name: primary, resources: {limits: {gpu: 8}}}]}}}
  ask: {override-template: large}
  container: *one-card
  spec: *counted
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.memory: "15360"}}}

- name: fewer cards keep it
  ask: {gpu: "1"}
  container: {resources: {limits: {nvidia.com/gpu: 4}}}
  spec: {nodeSelector: {nvidia.com/gpu.count: "4"}}
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.count: "4"}}}

- name: a rule's count label stays when the count rises
  cluster: {rules: [{name: big, enforce: {nodeSelector: {nvidia.com/gpu.count: "8"}}}]}
  ask: {gpu: "4"}
  container: *one-card
  spec: {nodeSelector: {nvidia.com/gpu.count: "1"}}
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.count: "8"}}}

- name: no GPU keeps a constraint that holds the pod off GPU nodes
  ask: {gpu: "0"}
  container: *one-card
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: nvidia.com/gpu.count, operator: DoesNotExist}
                - {key: karpenter.k8s.aws/instance-gpu-memory, operator: Gt, values: ["20000"]}
  expect: {fits: [{}], misses: [{nvidia.com/gpu.count: "1"}]}

- name: the labels stay while a sidecar has the GPU
  ask: {gpu: "0"}
  before: [{name: server, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]
  container: *one-card
  spec: *counted
  expect: {fields: {spec/nodeSelector: {nvidia.com/gpu.count: "1", nvidia.com/gpu.memory: "15360"}}}

- name: NVIDIA's runtime class without any GPU is pointed out
  ask: {gpu: "0"}
  container: *one-card
  spec: {runtimeClassName: nvidia-cdi}
  expect: {warns: [nvidia-cdi stays]}

- name: NVIDIA's runtime class beside another vendor's card is pointed out
  cluster: {accelerators: {mi300: {resource: amd.com/gpu}}}
  ask: {accelerator: mi300}
  container: *one-card
  spec: {runtimeClassName: nvidia}
  expect: {warns: [runtimeClassName], fields: {spec/runtimeClassName: nvidia}}

# Lists of models.

- name: models that share other constraints are one term, in the order given
  cluster:
    accelerators:
      l4: {fragment: {nodeSelector: {pool: gpus, model: l4}}}
      l40s: {fragment: {nodeSelector: {pool: gpus, model: l40s}}}
      a100: {fragment: {nodeSelector: {pool: gpus, model: a100}}}
  ask: {accelerator: "l4,l40s,a100"}
  expect:
    fields:
      spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms:
        - matchExpressions:
            - {key: pool, operator: In, values: [gpus]}
            - {key: model, operator: In, values: [l4, l40s, a100]}
    lists: {spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution/weight: [100, 51, 2]}

- name: models that differ in two labels stay apart
  cluster:
    accelerators:
      l4: {fragment: {nodeSelector: {zone: a, model: l4}}}
      a100: {fragment: {nodeSelector: {zone: b, model: a100}}}
  ask: {accelerator: "l4,a100"}
  expect:
    fits: [{zone: a, model: l4}, {zone: b, model: a100}]
    misses: [{zone: b, model: l4}, {zone: a, model: a100}]

# HAMi's shares.

- name: an accelerator's own share replaces those of a rule and a template
  cluster:
    accelerators:
      half: {fragment: &half {containers: [{name: primary, resources: {limits: {nvidia.com/gpumem-percentage: 50}}}]}}
    templates: {cores: {containers: [{name: primary, resources: {limits: {nvidia.com/gpucores: 30}}}]}}
    rules: [{name: small, defaults: {containers: [{name: primary, resources: {limits: {nvidia.com/gpumem: 3000}}}]}}]
  ask: {accelerator: half, template: cores}
  expect: {resources: {job: {both: {nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 50}}}}

- name: a share from a higher layer stays beside the accelerator's
  cluster:
    accelerators: {half: {fragment: *half}}
    rules: [{name: cores, enforce: {containers: [{name: primary, resources: {limits: {nvidia.com/gpucores: 30}}}]}}]
  ask: {accelerator: half}
  expect: {resources: {job: {both: {nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 50, nvidia.com/gpucores: 30}}}}

- name: a MIG slice takes the shares of a whole card
  cluster: {accelerators: {slice: {resource: nvidia.com/mig-1g.10gb}}}
  ask: {accelerator: slice}
  container: &shared {resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 3000, nvidia.com/gpucores: 30}}}
  expect: {resources: {job: {both: {nvidia.com/mig-1g.10gb: 1}}}}

- name: another model keeps the shares, and names them
  cluster: *h100
  ask: {accelerator: h100}
  container: *shared
  expect: {warns: ["keeps nvidia.com/gpucores, nvidia.com/gpumem"]}

- name: the card that HAMi adds to a share stays on a second admission
  cluster: &countless {accelerators: {half: {resource: none, fragment: *half}}}
  ask: {accelerator: half}
  container: {resources: {limits: &added {nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 50}, requests: *added}}
  expect: {resources: {job: {both: *added}}}

- name: it stays too where enforce changed the share
  cluster:
    <<: *countless
    rules: [{name: less, enforce: {containers: [{name: primary, resources: {limits: {nvidia.com/gpumem-percentage: 25}}}]}}]
  ask: {accelerator: half, applied: '{"version": 1}'}
  container: {resources: {limits: &less {nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 25}, requests: *less}}
  expect: {resources: {job: {both: *less}}}

- name: the task's own card still goes
  cluster: *countless
  ask: {accelerator: half}
  container: *one-card
  expect: {resources: {job: {both: {nvidia.com/gpumem-percentage: 50}}}}

# KAI's fractions.

- name: a fraction for the first container needs no name
  cluster: &quarter {accelerators: {quarter: {resource: none, fragment: {metadata: {annotations: {gpu-fraction: "0.25"}}}}}}
  ask: {accelerator: quarter}
  expect: {fields: {metadata/annotations/gpu-fraction-container-name: null}}

- name: a fraction goes to the task though the pod named its sidecar
  cluster: *quarter
  before: [{name: proxy, image: i}]
  annotations: {gpu-memory: "2000", gpu-fraction-container-name: proxy}
  ask: {accelerator: quarter}
  expect: {fields: {metadata/annotations/gpu-fraction-container-name: job, metadata/annotations/gpu-memory: null}}

- name: mps goes with a fraction that another replaces
  cluster: *quarter
  annotations: {gpu-fraction: "0.5", mps: "true"}
  ask: {accelerator: quarter}
  expect: {fields: {metadata/annotations/gpu-fraction: "0.25", metadata/annotations/mps: null}}

- name: mps stays with a fraction that stays
  cluster: *quarter
  annotations: {gpu-fraction: "0.25", mps: "true"}
  ask: {accelerator: quarter}
  expect: {fields: {metadata/annotations/mps: "true"}}

- name: mps goes with a fraction that whole cards replace
  annotations: {gpu-memory: "2000", mps: "true"}
  ask: {gpu: "2"}
  expect: {fields: {metadata/annotations/gpu-memory: null, metadata/annotations/mps: null}}

- name: mps goes with the last GPU
  annotations: {gpu-memory: "2000", mps: "true"}
  ask: {gpu: "0"}
  expect: {fields: {metadata/annotations/gpu-memory: null, metadata/annotations/mps: null}}

# Dynamic Resource Allocation.

- name: a MIG device class counts toward a cap on gpu
  cluster: {guardrails: {maxResources: {gpu: 1}}}
  container: {resources: {limits: {deviceclass.resource.kubernetes.io/mig.nvidia.com: 2}}}
  expect: {denied: [mig.nvidia.com]}

- name: two requests of one claim stay two
  cluster:
    templates:
      pair: &pair
        resourceClaims: [{name: devices, resourceClaimTemplateName: pair}]
        containers: [{name: primary, resources: {claims: &requests [{name: devices, request: gpu}, {name: devices, request: nic}]}}]
  ask: {template: pair}
  expect: {fields: {spec/containers/job/resources/claims: *requests}}

- name: a higher layer's requests replace the whole claim, which can't stand beside them
  cluster: {templates: {pair: *pair}}
  container: &whole {resources: {claims: [{name: devices}]}}
  ask: {override-template: pair}
  expect: {fields: {spec/containers/job/resources/claims: *requests}}

- name: the pod's whole claim beats a lower layer's requests
  cluster: {templates: {pair: *pair}}
  container: *whole
  ask: {template: pair}
  expect: {fields: {spec/containers/job/resources/claims: [{name: devices}]}}
