{{- $selfManaged := eq .Values.certificates.mode "self-managed" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podtailor
  labels:
    {{- include "podtailor.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, podtemplates, limitranges]
    verbs: [list, watch]
  - apiGroups: [podtailor.io]
    resources: [tailorpolicies, clustertailorpolicies]
    verbs: [get, list, watch]
  - apiGroups: [podtailor.io]
    resources: [tailorpolicies/status, clustertailorpolicies/status]
    verbs: [patch]
  - apiGroups: [podtailor.io]
    resources: [taskprofiles]
    verbs: [list, watch]
  {{- if .Values.watchFailures }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- end }}
  {{- if include "podtailor.holds" . }}
  # The ValidatingAdmissionPolicy podtailor-hold-deletes confines `delete` to held objects.
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  {{- range include "podtailor.jobKinds" . | fromYamlArray }}
  - {apiGroups: [{{ .group }}], resources: {{ toJson .resources }}, verbs: [list, delete]}
  {{- end }}
  {{- end }}
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [00-podtailor]
    verbs: [list, watch, patch]
  {{- else if include "podtailor.leavesSelfManagedCa" . }}
  # To remove the self-managed CA, which cert-manager would keep. The next upgrade takes this right away.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [00-podtailor]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podtailor
  labels:
    {{- include "podtailor.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podtailor}
subjects:
  - {kind: ServiceAccount, name: podtailor, namespace: {{ .Release.Namespace | quote }}}
{{- if $selfManaged }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podtailor-ca]
    # `create` restores it if it is deleted. With resourceNames, that works only by server-side apply.
    verbs: [list, watch, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podtailor}
subjects:
  - {kind: ServiceAccount, name: podtailor, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
