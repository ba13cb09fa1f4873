{{/* Gives "true" under failurePolicy: Hold, and otherwise nothing. */}}
{{- define "podtailor.holds" -}}
{{ if eq (.Values.failurePolicy | default "Fail") "Hold" }}true{{ end }}
{{- end }}

{{/* Gives a match condition for the requests of podtailor's own service account. */}}
{{- define "podtailor.byPodtailor" -}}
- name: by-podtailor
  expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podtailor'
{{- end }}

{{/* Gives the CEL variables that describe "object" or "oldObject", whichever is passed. */}}
{{- define "podtailor.heldVariables" -}}
- name: isPod
  expression: request.resource.resource == 'pods'
- name: controllerGroup
  expression: >-
    {{ . }}.metadata.?ownerReferences.orValue([]).filter(owner, owner.?controller.orValue(false))
    .map(owner, owner.apiVersion.split('/')[0])[?0].orValue('')
- name: canBeHeld
  expression: >-
    {{ . }}.metadata.?labels[?'podtailor.io/held'].orValue('') == 'true' &&
    (variables.isPod ?
    variables.controllerGroup == 'flyte.org' &&
    {{ . }}.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'podtailor.io/held') :
    variables.controllerGroup in ['flyte.org', 'flyte.lyft.com'])
{{- end }}
