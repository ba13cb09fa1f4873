{{- /*
failurePolicy: Hold. The API server marks each task before it calls podtailor, and podtailor takes the marks off.
So what still has them was never decided on. The API server evaluates these policies itself, also while
podtailor is down. podtailor/policy/held.py is the replica's side of the same rules.
*/}}
{{- if include "podtailor.holds" . }}
{{- $version := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (print . "/MutatingAdmissionPolicy") }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if not $version }}
{{- fail (print
  "failurePolicy=Hold needs MutatingAdmissionPolicy, which this cluster does not serve. It is on from Kubernetes 1.36. "
  "On 1.34 and 1.35 the API server needs --feature-gates=MutatingAdmissionPolicy=true and "
  "--runtime-config=admissionregistration.k8s.io/v1beta1=true. With `helm template`, pass "
  "--api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") }}
{{- end }}
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "podtailor.clusterMetadata" (dict "root" . "name" "podtailor-hold") | nindent 2 }}
spec:
  failurePolicy: Fail
  # A second run would put back the marks that podtailor took off.
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      {{- include "podtailor.taskRules" . | nindent 6 }}
    namespaceSelector:
      {{- include "podtailor.namespaceSelector" (dict "root" . "enabled" "true") | nindent 6 }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/metadata/labels/podtailor.io~1held', value: 'true'}] + (
          object.kind != 'Pod' ? [] :
          !has(object.spec.schedulingGates) ?
          [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: [{'name': 'podtailor.io/held'}]}] :
          object.spec.schedulingGates.exists(gate, gate.name == 'podtailor.io/held') ? [] :
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'podtailor.io/held'}}])
{{- range include "podtailor.taskSelectors" . | fromYamlArray }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "podtailor.clusterMetadata" (dict "root" $ "name" (print .prefix "podtailor-hold")) | nindent 2 }}
spec:
  policyName: podtailor-hold
  matchResources:
    objectSelector:
      matchExpressions:
        {{- toYaml .matchExpressions | nindent 8 }}
{{- end }}
---
# What becomes of a new object that still has the marks. The first validation that fails gives the answer.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "podtailor.clusterMetadata" (dict "root" . "name" "podtailor-hold") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "podtailor.podAndJobRules" (dict "operation" "CREATE") | nindent 6 }}
      # Dask's operator copies a held job's labels into its Deployments' selectors. podtailor would take the
      # label off their pods, and each ReplicaSet would then disown its pods and make new ones without end.
      - {operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}
    objectSelector:
      matchLabels: {podtailor.io/held: "true"}
  variables:
    {{- include "podtailor.heldVariables" "object" | nindent 4 }}
    - name: isSentToPodtailor
      expression: >-
        namespaceObject.metadata.labels[?'podtailor.io/enabled'].orValue('') == 'true' &&
        !(request.namespace in {{ include "podtailor.exemptNamespaces" . }}) &&
        {{- if not (include "podtailor.sendsJobs" .) }}
        variables.isPod &&
        {{- end }}
        (['execution-id', 'node-id'].all(key, key in object.metadata.labels) ||
        ['flyte.org/run', 'flyte.org/action'].all(key, key in object.metadata.labels) ||
        object.metadata.labels[?'podtailor.io/managed'].orValue('') == 'true')
  validations:
    # Nothing would take a hand-written label off, so podtailor would delete such an object again and again.
    - expression: variables.isSentToPodtailor
      reason: Forbidden
      message: >-
        the label podtailor.io/held=true is reserved for tasks that wait for podtailor. Remove it
    - expression: "!(variables.isPod && variables.controllerGroup == 'flyte.lyft.com')"
      reason: Forbidden
      message: >-
        podtailor is not answering, so this task waits until it is back. No quota is involved:
        this message says "exceeded quota" because Flyte 1 waits on those words
    - expression: variables.canBeHeld
      reason: Forbidden
      message: >-
        podtailor is not answering, and only what Flyte itself creates can be held for it.
        Try again once podtailor is back
---
{{ include "podtailor.denyBinding" (dict "root" . "name" "podtailor-hold") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "podtailor.clusterMetadata" (dict "root" . "name" "podtailor-hold-updates") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "podtailor.podAndJobRules" (dict "operation" "UPDATE") | nindent 6 }}
      # An update of a built-in kind's status can change its labels too.
      - {operations: [UPDATE], apiGroups: ["", batch], apiVersions: [v1], resources: [pods/status, jobs/status]}
    # Matches if the old object or the new one has the label.
    objectSelector:
      matchLabels: {podtailor.io/held: "true"}
  validations:
    - expression: >-
        [object, oldObject].all(each, each.metadata.?labels[?'podtailor.io/held'].orValue('') == 'true') &&
        [object, oldObject].filter(each,
        each.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'podtailor.io/held')).size() != 1
      reason: Forbidden
      message: >-
        no update can add or remove the label or the scheduling gate podtailor.io/held.
        To free a held pod or job, delete it, and Flyte makes it again
---
{{ include "podtailor.denyBinding" (dict "root" . "name" "podtailor-hold-updates") }}
---
# RBAC can't confine a right to delete by label. So this applies in every namespace, opted in or not.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "podtailor.clusterMetadata" (dict "root" . "name" "podtailor-hold-deletes") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "podtailor.podAndJobRules" (dict "operation" "DELETE") | nindent 6 }}
  matchConditions:
    {{- include "podtailor.byPodtailor" . | nindent 4 }}
  variables:
    {{- include "podtailor.heldVariables" "oldObject" | nindent 4 }}
  validations:
    - expression: variables.canBeHeld
      reason: Forbidden
      message: podtailor may delete only the pods and jobs that are held for it
---
{{ include "podtailor.denyBinding" (dict "root" . "name" "podtailor-hold-deletes") }}
{{- end }}
