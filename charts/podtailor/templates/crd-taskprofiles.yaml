# Generated from the policy models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: taskprofiles.podtailor.io
  labels:
    app.kubernetes.io/name: podtailor
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: podtailor.io
  scope: Namespaced
  names:
    kind: TaskProfile
    plural: taskprofiles
    singular: taskprofile
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Project
      type: string
      jsonPath: .spec.project
      priority: 1
    - name: Domain
      type: string
      jsonPath: .spec.domain
      priority: 1
    - name: Task
      type: string
      jsonPath: .spec.task
      priority: 1
    - name: Runs
      type: integer
      jsonPath: .spec.evidence.runs
    - name: Asked
      type: string
      jsonPath: .spec.asked.memory
    - name: Peak
      type: string
      jsonPath: .spec.evidence.largestPeak
    - name: Request
      type: string
      jsonPath: .spec.requests.memory
    - name: Limit
      type: string
      jsonPath: .spec.limits.memory
    - name: CPU-Asked
      type: string
      jsonPath: .spec.asked.cpu
    - name: CPU-Request
      type: string
      jsonPath: .spec.requests.cpu
    - name: Kills
      type: integer
      jsonPath: .spec.evidence.kills
      priority: 1
    - name: Last-Run
      type: string
      jsonPath: .spec.evidence.lastRun
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 1
    schema:
      openAPIV3Schema:
        description: The size that a task's past runs suggest. `podtailor recommend` writes it.
        type: object
        properties:
          spec:
            description: The size that a task's past runs suggest. It applies only where a rule has `sizeFromHistory`.
            type: object
            required:
            - task
            - asked
            properties:
              project:
                description: The pod's label `project`.
                type: string
                maxLength: 63
              domain:
                description: The pod's label `domain`.
                type: string
                maxLength: 63
              task:
                description: The pod's label `task-name`.
                type: string
                minLength: 1
                maxLength: 63
              asked:
                description: The size that this is the history of. All of it must be equal.
                type: object
                properties:
                  cpu:
                    description: The cpu limit, or else the request. 0 if unset.
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: The memory limit, or else the request. 0 if unset.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              requests:
                description: The requests to give. Set after three runs.
                type: object
                properties:
                  cpu:
                    description: The cpu request.
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: The memory request.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              limits:
                description: Set only if `asked` has proved too small.
                type: object
                properties:
                  memory:
                    description: The memory limit.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              evidence:
                description: The runs that `podtailor recommend` went by.
                type: object
                properties:
                  runs:
                    description: How many runs the sizes come from.
                    type: integer
                    minimum: 0
                  kills:
                    description: How many of them were seen to be killed for lack of memory.
                    type: integer
                    minimum: 0
                  largestPeak:
                    description: The most memory that one of them used.
                    x-kubernetes-preserve-unknown-fields: true
                  lastRun:
                    description: The day, in UTC, on which the latest of them ended.
                    type: string
                  history:
                    description: 'One line for each run: its day, pod, peak memory, mean cpu, and any kill.'
                    type: array
                    items:
                      type: string
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
