{{- if .Values.openshift.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-node-agent-scc
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [rota-node-agent]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-node-agent-scc
  namespace: {{ .Release.Namespace | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-node-agent-scc
subjects:
  - kind: ServiceAccount
    name: rota-node-agent
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
