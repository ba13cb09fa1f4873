{{- if eq .Values.certificates.mode "self-managed" }}
# Empty, so that every render is the same. The first replica to write its CA here wins.
apiVersion: v1
kind: Secret
metadata:
  name: podtailor-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podtailor.labels" . | nindent 4 }}
type: Opaque
{{- else if eq .Values.certificates.mode "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
spec:
  secretName: podtailor-tls
  dnsNames:
    - podtailor.{{ .Release.Namespace }}.svc
  {{- with .Values.certificates.duration }}
  duration: {{ . | quote }}
  {{- end }}
  {{- with .Values.certificates.renewBefore }}
  renewBefore: {{ . | quote }}
  {{- end }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    {{- toYaml .Values.certificates.issuerRef | nindent 4 }}
{{- end }}
