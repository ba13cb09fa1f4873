{{- define "podtailor.registrationMetadata" -}}
# Webhooks run in name order, and cloud identity, Kueue and Flyte's secrets must see our result.
{{ include "podtailor.clusterMetadata" (dict "root" . "name" "00-podtailor") }}
{{- $annotations := dict }}
{{- if eq .Values.certificates.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/podtailor" .Release.Namespace) }}
{{- end }}
{{- if .Values.aks }}
{{- $_ := set $annotations "admissions.enforcer/disabled" "true" }}
{{- end }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
Gives the fields with which a webhook calls `.path`. Helm writes no caBundle but the one in the values:
it keeps every revision, so a rollback would trust a CA again that was replaced because it leaked.
*/}}
{{- define "podtailor.call" -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  {{- with .root.Values.certificates.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
  service:
    name: podtailor
    namespace: {{ .root.Release.Namespace | quote }}
    port: {{ include "podtailor.servicePort" .root }}
    path: {{ .path }}
{{- end }}

{{/*
Gives text if the mode is cert-manager and the cluster's caBundle still holds a self-managed CA, known by its name.
Gives nothing where `lookup` has no cluster, as under Argo CD.
*/}}
{{- define "podtailor.leavesSelfManagedCa" -}}
{{- if eq .Values.certificates.mode "cert-manager" }}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "00-podtailor").webhooks }}
{{- range .clientConfig.caBundle | default "" | b64dec | splitList "-----" }}
{{- regexFind "podtailor CA [0-9a-f]{8}" (nospace . | b64dec) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Selects the namespaces whose label podtailor.io/enabled is `.enabled`. */}}
{{- define "podtailor.namespaceSelector" -}}
matchExpressions:
  - key: podtailor.io/enabled
    operator: In
    values: [{{ .enabled | quote }}]
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ include "podtailor.exemptNamespaces" .root }}
{{- end }}

{{/*
A task has Flyte 1's two labels, or podtailor.io/managed=true, or Flyte 2's two labels. A selector can't say "or",
and a CEL match condition is much dearer for the API server, so each case is a webhook of its own, under this
prefix. No two overlap, or a task would be sent twice. So the last two cases must exclude Flyte 1, which takes
two selectors each: one for objects without execution-id, and one for those with it but without node-id.
*/}}
{{- define "podtailor.taskSelectors" -}}
- prefix: ""
  matchExpressions:
    - {key: execution-id, operator: Exists}
    - {key: node-id, operator: Exists}
- prefix: managed.
  matchExpressions:
    - {key: podtailor.io/managed, operator: In, values: ["true"]}
    - {key: execution-id, operator: DoesNotExist}
- prefix: managed-with-execution-id.
  matchExpressions:
    - {key: podtailor.io/managed, operator: In, values: ["true"]}
    - {key: execution-id, operator: Exists}
    - {key: node-id, operator: DoesNotExist}
- prefix: flyte2.
  matchExpressions:
    - {key: flyte.org/run, operator: Exists}
    - {key: flyte.org/action, operator: Exists}
    - {key: podtailor.io/managed, operator: NotIn, values: ["true"]}
    - {key: execution-id, operator: DoesNotExist}
- prefix: flyte2-with-execution-id.
  matchExpressions:
    - {key: flyte.org/run, operator: Exists}
    - {key: flyte.org/action, operator: Exists}
    - {key: podtailor.io/managed, operator: NotIn, values: ["true"]}
    - {key: execution-id, operator: Exists}
    - {key: node-id, operator: DoesNotExist}
{{- end }}

{{/* Gives "true" unless jobs.enabled is false. `helm upgrade --reuse-values` may leave the value out. */}}
{{- define "podtailor.sendsJobs" -}}
{{ if dig "enabled" true (.Values.jobs | default dict) }}true{{ end }}
{{- end }}

{{/* What podtailor is sent. Never UPDATE: most of a pod is immutable, and a webhook that is down would block finalizers. */}}
{{- define "podtailor.taskRules" -}}
{{ include "podtailor.podAndJobRules" (dict "operation" "CREATE" "podsOnly" (not (include "podtailor.sendsJobs" .))) }}
{{- end }}

{{/* Gives the admission rules for `.operation` on pods and, unless `.podsOnly` is set, on every kind of job. */}}
{{- define "podtailor.podAndJobRules" -}}
- operations: [{{ .operation }}]
  apiGroups: [""]
  apiVersions: [v1]
  resources: [pods]
  scope: Namespaced
{{- if not .podsOnly }}
{{- range include "podtailor.jobKinds" . | fromYamlArray }}
- operations: [{{ $.operation }}]
  apiGroups: [{{ .group }}]
  apiVersions: {{ toJson .versions }}
  resources: {{ toJson .resources }}
  scope: Namespaced
{{- end }}
{{- end }}
{{- end }}

{{/* The table in podtailor/kube/jobs.py. A rule for a kind that the cluster lacks just never matches. */}}
{{- define "podtailor.jobKinds" -}}
- {group: batch, versions: [v1], resources: [jobs]}
- {group: jobset.x-k8s.io, versions: [v1alpha2], resources: [jobsets]}
- {group: kubeflow.org, versions: [v1], resources: [mpijobs, pytorchjobs, tfjobs]}
- {group: kubeflow.org, versions: [v2beta1], resources: [mpijobs]}
- {group: kubernetes.dask.org, versions: [v1], resources: [daskjobs]}
- {group: ray.io, versions: [v1, v1alpha1], resources: [rayjobs]}
- {group: sparkoperator.k8s.io, versions: [v1beta2], resources: [sparkapplications]}
{{- end }}
