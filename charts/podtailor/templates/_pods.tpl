{{/* What the replicas and the CronJob's pods have in common. */}}

{{/* Gives a pod's labels: `.own`, which selectors rely on and so win, and then podLabels. */}}
{{- define "podtailor.podLabels" -}}
{{- $labels := merge (dict) .own (.root.Values.podLabels | default dict) }}
{{- /* An Istio sidecar would take over the TLS port, and keep a Job from ending. Istio prefers the label to the annotation. */}}
{{- if not (hasKey (.root.Values.podAnnotations | default dict) "sidecar.istio.io/inject") }}
{{- $labels = merge $labels (dict "sidecar.istio.io/inject" "false") }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{- define "podtailor.podSettings" -}}
# The Service would otherwise set PODTAILOR_PORT=tcp://..., which podtailor reads as --port.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- /* No runAsUser: the image names its user by number, which leaves OpenShift free to assign another. */}}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
securityContext:
  {{- mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "podtailor.containerSettings" -}}
image: {{ include "podtailor.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
