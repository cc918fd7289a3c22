{{- if .Values.checkReplacements.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-check-replacements
rules:
  # admission.yaml confines the create to dry runs. Never apply this without it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-check-replacements
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-check-replacements
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
