apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-coordinator
  namespace: rota-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-coordinator
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  # The coordinator lists Events so that status can say why a StatefulSet cannot create a pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The coordinator checks the agent's permissions, because an agent that lacks one cannot report that itself.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-coordinator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-coordinator
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-coordinator
  namespace: rota-system
rules:
  # RBAC cannot limit a create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rota-reboot]
    verbs: [get, list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rota-leader]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-config]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-status]
    verbs: [get, list, watch, patch]
  # The history. Its ConfigMaps are found by a label, and RBAC cannot limit such a list to names.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      [rota-history-0, rota-history-1, rota-history-2, rota-history-3, rota-history-4, rota-history-5, rota-history-6, rota-history-7,
       rota-history-8, rota-history-9, rota-history-10, rota-history-11, rota-history-12, rota-history-13, rota-history-14, rota-history-15,
       rota-history-16, rota-history-17, rota-history-18, rota-history-19, rota-history-20, rota-history-21, rota-history-22, rota-history-23,
       rota-history-24, rota-history-25, rota-history-26, rota-history-27, rota-history-28, rota-history-29, rota-history-30, rota-history-31]
    verbs: [update]
  # The token and CA for gates.prometheus. The Secret need not exist.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [rota-prometheus]
    verbs: [get]
  # The URLs of the notify targets. This Secret need not exist either.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [rota-notify]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-coordinator
  namespace: rota-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-coordinator
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
