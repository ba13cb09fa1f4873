# A pod that asks for podtailor where podtailor doesn't act would run untailored, and nobody would know.
# The API server evaluates this itself, so it holds while podtailor is down.
{{- $reason := eq (int .Values.denialCode) 403 | ternary "Forbidden" "Invalid" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "podtailor.clusterMetadata" (dict "root" . "name" "podtailor-opt-in") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [CREATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
    objectSelector:
      matchLabels:
        podtailor.io/managed: "true"
  variables:
    - name: exempt
      expression: request.namespace in {{ include "podtailor.exemptNamespaces" . }}
  validations:
    - expression: "!variables.exempt"
      reason: {{ $reason }}
      messageExpression: >-
        'this pod is labelled podtailor.io/managed=true, but podtailor never acts in namespace ' +
        request.namespace + '. Run it in another namespace'
    - expression: >-
        variables.exempt ||
        namespaceObject.metadata.labels[?'podtailor.io/enabled'].orValue('') in ['true', 'audit']
      reason: {{ $reason }}
      messageExpression: >-
        'this pod is labelled podtailor.io/managed=true, but its namespace has not opted in. ' +
        'An administrator can run: kubectl label --overwrite namespace ' + request.namespace +
        ' podtailor.io/enabled=true'
---
{{ include "podtailor.denyBinding" (dict "root" . "name" "podtailor-opt-in") }}
