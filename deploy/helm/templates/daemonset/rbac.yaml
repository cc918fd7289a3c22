apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-node-agent
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-node-agent
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-node-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-node-agent
subjects:
  - kind: ServiceAccount
    name: rota-node-agent
    namespace: {{ .Release.Namespace | quote }}
