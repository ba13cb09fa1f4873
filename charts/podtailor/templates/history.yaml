{{- /* The daily `podtailor recommend --apply`. Its account may write TaskProfiles, which the replicas' may not. */}}
{{- if (.Values.history).prometheusUrl }}
{{- $history := .Values.history }}
{{- /* Under a name of its own, or the Service and the disruption budget would select its pods. */}}
{{- $labels := include "podtailor.labels" . | fromYaml | merge (dict "app.kubernetes.io/name" "podtailor-recommend") }}
{{- $metadata := dict "name" "podtailor-recommend" "labels" $labels }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $metadata }}
{{- $secrets := list }}
{{- range list
  (dict "name" $history.tokenSecret "key" "token" "flag" "--token-file=")
  (dict "name" $history.caSecret "key" "ca.crt" "flag" "--ca-file=")
  (dict "name" $history.headersSecret "key" "headers" "flag" "--header=@")
}}
{{- if .name }}
{{- $secrets = append $secrets . }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $namespaced | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [podtailor.io], resources: [taskprofiles], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podtailor-recommend}
subjects:
  - {kind: ServiceAccount, name: podtailor-recommend, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- toYaml $namespaced | nindent 2 }}
spec:
  schedule: {{ $history.schedule | default "17 3 * * *" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
    spec:
      # A run that hung would keep every later one from starting.
      activeDeadlineSeconds: 10800
      backoffLimit: 2
      template:
        metadata:
          labels:
            {{- include "podtailor.podLabels" (dict "root" . "own" $labels) | nindent 12 }}
          {{- with .Values.podAnnotations }}
          annotations:
            {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          serviceAccountName: podtailor-recommend
          restartPolicy: Never
          {{- include "podtailor.podSettings" . | nindent 10 }}
          {{- /* Not the rest of `affinity`: keeping replicas apart could leave no node for this pod. */}}
          {{- with (.Values.affinity).nodeAffinity }}
          affinity:
            nodeAffinity:
              {{- toYaml . | nindent 14 }}
          {{- end }}
          containers:
            - name: recommend
              {{- include "podtailor.containerSettings" . | nindent 14 }}
              args:
                - recommend
                - --apply
                - {{ print "--prometheus=" $history.prometheusUrl | quote }}
                {{- range $name, $value := $history.headers }}
                - {{ printf "--header=%s: %s" $name $value | quote }}
                {{- end }}
                {{- range $secrets }}
                - {{ .flag }}/etc/podtailor/prometheus/{{ .key }}
                {{- end }}
                {{- range $history.extraArgs }}
                - {{ . | quote }}
                {{- end }}
              resources:
                {{- toYaml ($history.resources | default dict) | nindent 16 }}
          {{- with $secrets }}
              volumeMounts:
                - {name: prometheus, mountPath: /etc/podtailor/prometheus, readOnly: true}
          volumes:
            - name: prometheus
              projected:
                sources:
                  {{- range . }}
                  - secret:
                      name: {{ .name | quote }}
                      items: [{key: {{ .key }}, path: {{ .key }}}]
                  {{- end }}
          {{- end }}
{{- end }}
