# This is enough for kubectl rota status. It is bound to nobody: bind it to the teams whose pods Rota moves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-viewer
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-status]
    verbs: [get]
  # The plugin reads the leader's Lease to tell whether the status is current.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rota-leader]
    verbs: [get]
  # It lists Nodes only when it is given their names or a selector.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
