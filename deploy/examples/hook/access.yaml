apiVersion: v1
kind: Namespace
metadata:
  name: rota-hook
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-hook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-hook
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-hook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-hook
subjects:
  - kind: ServiceAccount
    name: rota-hook
---
# Whoever may patch any Node can grant it a reboot, so narrow the patch to one
# annotation of the pod's own Node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-hook
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: is-hook
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:rota-hook$')
  variables:
    - name: annotations
      expression: "[oldObject.metadata.?annotations.orValue({}), object.metadata.?annotations.orValue({})]"
  validations:
    - expression: request.name == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
      reason: Forbidden
      message: a hook may change only the Node that it runs on
    - expression: >-
        variables.annotations.all(side, side.all(key,
        key == 'example.com/checked' || variables.annotations[0][?key] == variables.annotations[1][?key])) &&
        object.?spec == oldObject.?spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      reason: Forbidden
      message: a hook may change nothing but its own annotation
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-hook
spec:
  policyName: rota-hook
  validationActions: [Deny]
