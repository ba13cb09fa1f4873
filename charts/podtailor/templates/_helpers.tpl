{{/* A cluster has one podtailor, so names are fixed rather than made from the release's. */}}

{{- define "podtailor.selectorLabels" -}}
app.kubernetes.io/name: podtailor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "podtailor.labels" -}}
{{ include "podtailor.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of the usual object: named podtailor, in the release's namespace. */}}
{{- define "podtailor.metadata" -}}
name: podtailor
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "podtailor.labels" . | nindent 2 }}
{{- end }}

{{/* The metadata of a cluster-scoped object called `.name`. */}}
{{- define "podtailor.clusterMetadata" -}}
name: {{ .name }}
labels:
  {{- include "podtailor.labels" .root | nindent 2 }}
{{- end }}

{{/* The binding that enforces the ValidatingAdmissionPolicy called `.name`. */}}
{{- define "podtailor.denyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "podtailor.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}

{{- define "podtailor.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* These namespaces are never tailored, whatever their labels: podtailor and the cluster must start while podtailor is down. */}}
{{- define "podtailor.exemptNamespaces" -}}
{{ list "kube-system" .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* The Service's port is fixed, so the webhooks stay valid while a rollout changes ports.webhook. */}}
{{- define "podtailor.servicePort" -}}
8443
{{- end }}

{{/* The files of the mounted --config folder. */}}
{{- define "podtailor.configFiles" -}}
{{- $files := dict }}
{{- range .Values.presets }}
{{- $_ := set $files (printf "preset-%s.yaml" .) ($.Files.Get (printf "presets/%s.yaml" .)) }}
{{- end }}
{{- /* Later names win: this one sorts after the presets, and before any name that starts with a letter. */}}
{{- $policy := dict "apiVersion" "podtailor.io/v1alpha1" "kind" "ClusterTailorPolicy" }}
{{- $_ := set $policy "metadata" (dict "name" "10-helm-values") }}
{{- $_ := set $policy "spec" (.Values.policy | default dict) }}
{{- set $files "values.yaml" (toYaml $policy) | toYaml }}
{{- end }}
