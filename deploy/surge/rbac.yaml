apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-surge
rules:
  # admission.yaml confines the patch to one label and one annotation. Never apply this without it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  # The coordinator looks for Services that select on pod-template-hash, since they would drop a surged pod.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-surge
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-surge
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
