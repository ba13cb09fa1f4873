# yaml-language-server: $schema=../../docs/schemas/test-cases.json
# Pods beside Kueue, Karpenter and operators. The cases are model-written.

# Lists of models, which Karpenter tries in full only as one term.

- name: four models are one term, though one is written as an affinity and has two values
  cluster:
    accelerators:
      t4: {fragment: {nodeSelector: {karpenter.azure.com/sku-gpu-name: T4}}}
      v100: {fragment: {nodeSelector: {karpenter.azure.com/sku-gpu-name: V100}}}
      hopper:
        fragment:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: karpenter.azure.com/sku-gpu-name, operator: In, values: [H100, H200]}]
  ask: {accelerator: "v100,hopper,t4"}
  expect:
    fields:
      spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms:
        - matchExpressions: [{key: karpenter.azure.com/sku-gpu-name, operator: In, values: [V100, H100, H200, T4]}]

- name: an instance type that one entry of a list excludes stays open to another entry of the same model
  cluster:
    accelerators:
      a100: {fragment: {nodeSelector: &a100 {karpenter.k8s.aws/instance-gpu-name: a100}}}
      a100-40gb:
        fragment:
          nodeSelector: *a100
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: node.kubernetes.io/instance-type, operator: NotIn, values: [p4de.24xlarge]}]
  ask: {accelerator: "a100-40gb,a100"}
  expect: {fits: [{<<: *a100, node.kubernetes.io/instance-type: p4de.24xlarge}]}

# The pod of a tailored job.

- name: a rule's override doesn't move a job's pod off the pool that Kueue booked
  cluster: {rules: [{name: cheap, override: {nodeSelector: {capacity: spot, arch: amd64}}}]}
  labels: &worker {podtailor.io/role: worker, podtailor.io/computes: "true"}
  metadata: &of-a-job {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: "1", controller: true}]}
  spec: {nodeSelector: {capacity: reserved}}
  expect: {fields: {spec/nodeSelector: {capacity: reserved, arch: amd64}}}

- name: a job's pod doesn't get back the mps that its template lost with a rule's fraction
  cluster:
    accelerators: {whole: {}}
    rules: [{name: sharing, defaults: {metadata: {annotations: {gpu-memory: "4000", mps: "true"}}}}]
  ask: {accelerator: whole}
  labels: *worker
  metadata: *of-a-job
  container: {resources: {limits: {nvidia.com/gpu: 1}}}
  expect: {fields: {metadata/annotations/gpu-memory: null, metadata/annotations/mps: null}}

- name: a job's pod keeps its fraction when a webhook has put a container in front
  cluster: {accelerators: {third: {resource: none, fragment: {metadata: {annotations: &third {gpu-fraction: "0.33"}}}}}}
  ask: {accelerator: third}
  annotations: *third
  labels: *worker
  metadata: *of-a-job
  before: [{name: mesh, image: mesh}]
  expect: {fields: {metadata/annotations/gpu-fraction-container-name: job}}

- name: a sidecar from the author's template gets back the restartPolicy that a CRD dropped
  cluster: {templates: {profiled: {containers: [&profiler {name: profiler, image: profiler}]}}}
  ask: {template: profiled}
  labels: *worker
  metadata: *of-a-job
  spec: {initContainers: [{name: fetch, image: fetch}, *profiler]}
  expect:
    fields: {spec/initContainers/profiler/restartPolicy: Always, spec/initContainers/fetch/restartPolicy: null}
    lists: {spec/containers/name: [job]}

# Pods that aren't Flyte's.

- name: kubectl's default container is the primary if nothing else names one
  pod: &notebook
    apiVersion: v1
    kind: Pod
    metadata: {name: notebook-0, annotations: {kubectl.kubernetes.io/default-container: lab}}
    spec: {containers: [{name: login, image: login}, {name: lab, image: lab}]}
  ask: {cpu: "3"}
  expect: {resources: {login: {}, lab: {both: {cpu: 3}}}}

- name: Flyte's primary container beats kubectl's default
  pod: *notebook
  annotations: {primary_container_name: login}
  ask: {cpu: "3"}
  expect: {resources: {login: {both: {cpu: 3}}, lab: {}}}

# Less common forms that Kubernetes accepts.

- name: mismatchLabelKeys may name a key that the selector has too
  ask:
    override: |
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 5
            podAffinityTerm: {topologyKey: rack, labelSelector: {matchLabels: {team: ml}}, mismatchLabelKeys: [team]}
  expect: {lists: {spec/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/weight: [5]}}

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
