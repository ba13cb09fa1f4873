{{- /* Refuses combinations of values that can't work. The schema could refuse them too, but couldn't say why. */}}

{{- if and .Values.hostNetwork (eq (int .Values.ports.webhook) 10250) }}
{{- fail "with hostNetwork, 10250 is the kubelet's port: set ports.webhook to one that is free on the nodes" }}
{{- end }}
{{- if eq (int .Values.ports.webhook) (int .Values.ports.metrics) }}
{{- fail "ports.webhook and ports.metrics must differ" }}
{{- end }}
{{- if and (.Values.authors).namespaces (not (.Values.authors).subjects) }}
{{- fail "authors.namespaces grants nothing without authors.subjects" }}
{{- end }}
{{- with .Values.history }}
{{- if and (or .tokenSecret .caSecret .headers .headersSecret .extraArgs) (not .prometheusUrl) }}
{{- fail "the values under history do nothing without history.prometheusUrl" }}
{{- end }}
{{- end }}

{{- with .Values.certificates }}
{{- if ne (eq .mode "cert-manager") (hasKey (.issuerRef | default dict) "name") }}
{{- fail "certificates.mode=cert-manager and certificates.issuerRef.name go together: set both or neither" }}
{{- end }}
{{- if and (or .duration .renewBefore) (ne .mode "cert-manager") }}
{{- fail "certificates.duration and certificates.renewBefore need certificates.mode=cert-manager" }}
{{- end }}
{{- if eq .mode "existing-secret" }}
{{- if not .secretName }}
{{- fail "certificates.mode=existing-secret needs certificates.secretName" }}
{{- end }}
{{- if not (contains "-----BEGIN CERTIFICATE-----" (.caBundle | default "")) }}
{{- fail "certificates.mode=existing-secret needs the CA as PEM: --set-file certificates.caBundle=ca.crt" }}
{{- end }}
{{- else if or .secretName .caBundle }}
{{- fail "certificates.secretName and certificates.caBundle need certificates.mode=existing-secret" }}
{{- end }}
{{- end }}
