{{- /* Under Hold the webhooks fail open, and hold.yaml decides what becomes of a task that podtailor never saw. */}}
{{- $failurePolicy := .Values.failurePolicy | default "Fail" | replace "Hold" "Ignore" }}
{{- $timeout := .Values.timeoutSeconds | default 10 }}
{{- $routes := list
  (dict "name" "mutate" "enabled" "true" "failurePolicy" $failurePolicy "timeoutSeconds" $timeout)
  (dict "name" "audit" "enabled" "audit" "failurePolicy" "Ignore" "timeoutSeconds" (min $timeout 5))
}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "podtailor.registrationMetadata" . | nindent 2 }}
webhooks:
  {{- range $selector := include "podtailor.taskSelectors" . | fromYamlArray }}
  {{- range $routes }}
  - name: {{ $selector.prefix }}{{ .name }}.podtailor.io
    failurePolicy: {{ .failurePolicy }}
    timeoutSeconds: {{ .timeoutSeconds }}
    # podtailor is called again if a later webhook adds a container, so that policy reaches that one too.
    reinvocationPolicy: IfNeeded
    rules:
      {{- include "podtailor.taskRules" $ | nindent 6 }}
    namespaceSelector:
      {{- include "podtailor.namespaceSelector" (dict "root" $ "enabled" .enabled) | nindent 6 }}
    objectSelector:
      matchExpressions:
        {{- toYaml $selector.matchExpressions | nindent 8 }}
    {{- include "podtailor.call" (dict "root" $ "path" (print "/" .name)) | nindent 4 }}
  {{- end }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "podtailor.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: validate.podtailor.io
    # Policies must be writable before podtailor first starts, and while it is down.
    # A bad one that gets in meanwhile says so in its Ready condition.
    failurePolicy: Ignore
    timeoutSeconds: {{ $timeout }}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [podtailor.io]
        apiVersions: [v1alpha1]
        resources: [tailorpolicies, clustertailorpolicies]
    {{- include "podtailor.call" (dict "root" . "path" "/validate") | nindent 4 }}
  {{- if include "podtailor.holds" . }}
  # podtailor deletes a held object only if it can be reached, and would now decide on it.
  # Otherwise Flyte's replacement would be held and deleted in turn. Anyone else's delete is not sent.
  - name: replace-held.podtailor.io
    failurePolicy: Fail
    timeoutSeconds: {{ $timeout }}
    rules:
      {{- include "podtailor.podAndJobRules" (dict "operation" "DELETE") | nindent 6 }}
    objectSelector:
      matchLabels: {podtailor.io/held: "true"}
    matchConditions:
      {{- include "podtailor.byPodtailor" . | nindent 6 }}
    {{- include "podtailor.call" (dict "root" . "path" "/replace-held") | nindent 4 }}
  {{- end }}
