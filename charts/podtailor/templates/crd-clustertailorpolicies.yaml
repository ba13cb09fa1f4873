# Generated from the policy models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertailorpolicies.podtailor.io
  labels:
    app.kubernetes.io/name: podtailor
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: podtailor.io
  scope: Cluster
  names:
    kind: ClusterTailorPolicy
    plural: clustertailorpolicies
    singular: clustertailorpolicy
    shortNames:
    - ctp
    categories:
    - podtailor
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: How podtailor shapes the task pods of all namespaces, or of those that it selects.
        type: object
        properties:
          spec:
            description: How podtailor shapes the task pods of the namespaces that it selects.
            type: object
            properties:
              mode:
                description: Audit reports what the policy would change or deny, and does neither.
                type: string
                enum:
                - Apply
                - Audit
              projects:
                description: Globs of the label `project`. The policy selects all projects if unset or empty.
                type: array
                items:
                  type: string
              domains:
                description: Globs of the label `domain`. The policy selects all domains if unset or empty.
                type: array
                items:
                  type: string
              substitute:
                description: Replaces ${pod.namespace} and ${pod.labels.KEY} in label, annotation and env values.
                type: boolean
              platformDefaults:
                description: Flyte's task_resources.defaults. A pod's values that equal them count as unchosen.
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              templates:
                description: Fragments that pods name in the `template` and `override-template` annotations.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    description:
                      description: Shown by `podtailor catalog`.
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              rules:
                description: Fragments for every pod that matches, in order.
                type: array
                items:
                  description: Fragments for every pod that matches. A rule may not set GPU counts.
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      description: Shown in denials and explanations.
                      type: string
                      minLength: 1
                      maxLength: 253
                    when:
                      description: Which pods the rule applies to. By default, all.
                      type: object
                      properties:
                        podSelector:
                          description: Selects pods by their labels.
                          type: object
                          properties:
                            matchLabels:
                              description: Labels that must have exactly these values.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Requirements on labels, all of which must hold.
                              type: array
                              items:
                                type: object
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    description: The label.
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    type: array
                                    items:
                                      type: string
                                x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                        gpu:
                          description: True for pods with a GPU in any container, false for others.
                          type: boolean
                        namespaces:
                          description: Globs of namespace names.
                          type: array
                          items:
                            type: string
                        tasks:
                          description: Globs of task names.
                          type: array
                          items:
                            type: string
                        accelerators:
                          description: Globs, one of which an accelerator that the pod asks for must match.
                          type: array
                          items:
                            type: string
                        roles:
                          description: Roles in a distributed job. A plain task pod is `task`.
                          type: array
                          items:
                            type: string
                        attempt:
                          description: Which attempts of a task, counted from 1.
                          type: object
                          properties:
                            min:
                              description: The first attempt that matches.
                              type: integer
                              minimum: 1
                              maximum: 2147483647
                            max:
                              description: The last attempt that matches.
                              type: integer
                              minimum: 1
                              maximum: 2147483647
                          x-kubernetes-preserve-unknown-fields: true
                        failures:
                          description: 'How often the task has failed so far, by cause: OutOfMemory, OutOfDisk,
                            NodeLost, Error, Unknown.'
                          type: object
                          additionalProperties:
                            description: A number of failures. Both ends are included.
                            type: object
                            properties:
                              min:
                                description: The fewest that match.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                              max:
                                description: The most that match.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                            x-kubernetes-preserve-unknown-fields: true
                        requests:
                          description: The primary's requests, after other rules, history and growth.
                          type: object
                          additionalProperties:
                            description: Amounts of a resource. Both ends are included.
                            type: object
                            properties:
                              min:
                                description: The least that matches.
                                x-kubernetes-preserve-unknown-fields: true
                              max:
                                description: The most that matches.
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    defaults:
                      description: A fragment merged under the pod.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    override:
                      description: A fragment merged over the pod, and under its annotations.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    enforce:
                      description: A fragment merged over everything. Its placement only narrows.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    growOnRetry:
                      description: Multiplies the primary's cpu, memory or ephemeral-storage on each retry.
                      type: object
                      additionalProperties:
                        description: How one resource grows with each retry.
                        type: object
                        required:
                        - factor
                        - max
                        properties:
                          factor:
                            description: What each retry multiplies the request and the limit by.
                            type: number
                            minimum: 1
                          max:
                            description: Where growth stops.
                            x-kubernetes-preserve-unknown-fields: true
                          after:
                            description: 'Grow only after these causes of failure, and Unknown: OutOfMemory, OutOfDisk,
                              NodeLost, Error, Unknown.'
                            type: array
                            items:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                    sizeFromHistory:
                      description: Sizes the primary from the TaskProfile that `podtailor recommend` wrote for it.
                      type: object
                      properties:
                        cpu:
                          description: Write `{}` to lower the cpu request.
                          type: object
                          properties: {}
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          description: Sets the request, and may raise the limit.
                          type: object
                          required:
                          - max
                          properties:
                            max:
                              description: The most that a request or a limit is raised to.
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              gpu:
                description: How GPUs are named and tolerated.
                type: object
                properties:
                  resource:
                    description: 'What a bare `gpu` means: nvidia.com/gpu if unset.'
                    type: string
                  aliases:
                    description: More resource names to rewrite to `resource`.
                    type: array
                    items:
                      type: string
                  modelLabels:
                    description: Node labels that name a GPU model, beside the built-in ones.
                    type: array
                    items:
                      type: string
                  shares:
                    description: Resources that ask for a share of a card, beside the built-in ones.
                    type: array
                    items:
                      type: string
                  claimTemplates:
                    description: Globs of the ResourceClaimTemplates whose claims are GPUs.
                    type: array
                    items:
                      type: string
                  tolerate:
                    description: Whether pods with a GPU tolerate that GPU's taint. True if unset.
                    type: boolean
                  hideFromOtherContainers:
                    description: Sets NVIDIA_VISIBLE_DEVICES=void where there is no GPU and no claim. False if unset.
                    type: boolean
                x-kubernetes-preserve-unknown-fields: true
              accelerators:
                description: Kinds of GPU that pods name in the `accelerator` annotation.
                type: object
                additionalProperties:
                  description: A kind of GPU that authors ask for by name.
                  type: object
                  properties:
                    description:
                      description: Shown by `podtailor catalog`.
                      type: string
                    extends:
                      description: The accelerator to start from. Fields given here replace its own.
                      type: string
                      minLength: 1
                    resource:
                      description: 'The resource to count: gpu.resource if unset, `none` if the fragment asks for
                        it.'
                      type: string
                    claimTemplate:
                      description: A ResourceClaimTemplate for one device. Each GPU is a claim, in place of a resource.
                      type: string
                    maxCount:
                      description: The most that one task may ask for.
                      type: integer
                      minimum: 1
                    perGpu:
                      description: Resources offered for each GPU, where the task has chosen none of its own.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    fragment:
                      description: 'Merged over the pod: usually its placement.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              guardrails:
                description: Limits on what annotations may do.
                type: object
                properties:
                  allowedTemplates:
                    description: Globs of the templates that pods may name. All, if unset.
                    type: array
                    items:
                      type: string
                  allowedAccelerators:
                    description: Globs of the accelerators that pods may name. All, if unset.
                    type: array
                    items:
                      type: string
                  deniedFields:
                    description: Dotted paths that the `override` annotation may not change. Beats allowedFields.
                    type: array
                    items:
                      type: string
                  maxResources:
                    description: Caps the pod's total requests and total limits, by resource name or glob.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  maxActiveDeadlineSeconds:
                    description: Lowers a longer activeDeadlineSeconds, and fills in a missing one.
                    type: integer
                    minimum: 1
                    maximum: 2147483647
                  allowedFields:
                    description: Dotted paths that the `override` annotation may change, beside the built-in ones.
                    type: array
                    items:
                      type: string
                  sizeOperatorPods:
                    description: Lets annotations resize the pods of Ray, Spark and other operators.
                    type: boolean
                x-kubernetes-preserve-unknown-fields: true
              namespaces:
                description: Globs of namespace names. All, if unset or empty.
                type: array
                items:
                  type: string
              namespaceSelector:
                description: Selects namespaces by their labels. With `namespaces`, both must match.
                type: object
                properties:
                  matchLabels:
                    description: Labels that must have exactly these values.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Requirements on labels, all of which must hold.
                    type: array
                    items:
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: The values for In and NotIn.
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Written by podtailor.
            type: object
            properties:
              conditions:
                description: Whether the policy is in force, and if not, why.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      description: Ready.
                    status:
                      type: string
                      description: True if the policy is in force, else False.
                    reason:
                      type: string
                      description: Valid, Invalid, NamespaceNotEnabled or OverBudget.
                    message:
                      type: string
                      description: What is wrong, and how to fix it.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation judged.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When status changed.
