{{- /* Lets authors run `catalog --live`, `preview --live` and `explain`. Nothing here writes, or reads a Secret. */}}
{{- define "podtailor.authorsBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .role }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "podtailor.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .role }}}
subjects:
  {{- toYaml .root.Values.authors.subjects | nindent 2 }}
{{- end }}

{{- define "podtailor.authorsRole" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .role }}
  labels:
    {{- include "podtailor.labels" .root | nindent 4 }}
{{- end }}

{{- if (.Values.authors).subjects }}
{{- $role := dict "root" . "role" "podtailor-author-cluster" }}
---
{{ include "podtailor.authorsRole" $role }}
rules:
  - {apiGroups: [podtailor.io], resources: [clustertailorpolicies], verbs: [list]}
  # For `explain`, to say why a pod is Pending.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  # The registration says in which namespace podtailor runs.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [00-podtailor]
    verbs: [get]
---
{{ include "podtailor.authorsBinding" $role }}

{{- $role = dict "root" . "role" "podtailor-author-release" "namespace" .Release.Namespace }}
---
{{ include "podtailor.authorsRole" $role }}
rules:
  # The values `sharedNamespace`, `policy` and `presets`.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [podtailor], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podtailor], verbs: [get]}
---
{{ include "podtailor.authorsBinding" $role }}

{{- with .Values.sharedNamespace }}
{{- $role = dict "root" $ "role" "podtailor-author-shared" "namespace" . }}
---
{{ include "podtailor.authorsRole" $role }}
rules:
  - {apiGroups: [""], resources: [podtemplates], verbs: [list]}
---
{{ include "podtailor.authorsBinding" $role }}
{{- end }}

{{- $role = dict "root" . "role" "podtailor-author" }}
---
# For the namespaces in which an author runs tasks. Flyte's cluster-resource templates can bind it too.
{{ include "podtailor.authorsRole" $role }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [podtemplates, limitranges], verbs: [list]}
  - {apiGroups: [podtailor.io], resources: [tailorpolicies, taskprofiles], verbs: [list]}
  # The rest is for `explain`.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  {{- range include "podtailor.jobKinds" . | fromYamlArray }}
  - {apiGroups: [{{ .group }}], resources: {{ toJson .resources }}, verbs: [get]}
  {{- end }}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list]}
{{- range .Values.authors.namespaces }}
---
{{ include "podtailor.authorsBinding" (set $role "namespace" (trimAll "*" .)) }}
{{- end }}
{{- end }}
