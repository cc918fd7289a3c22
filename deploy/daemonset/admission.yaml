# RBAC can only let the agent patch every part of every Node. This narrows that
# to one annotation of one Node. It needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-node-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # This covers more than RBAC grants, so that the policy still holds if the agent gets a wider role.
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: ["*"]
        resources: [nodes, nodes/*]
  matchConditions:
    # This matches the service account in any namespace, so that the policy applies wherever Rota is installed.
    - name: is-agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:rota-node-agent$')
  variables:
    - name: isUpdate
      expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
    - name: nodeName
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: nodeUID
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-uid'][?0].orValue('')
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: variables.isUpdate
      reason: Forbidden
      message: an agent may not create or delete a Node, or use its subresources
    - expression: variables.nodeName != ''
      reason: Forbidden
      message: this token is bound to no node; an agent needs the token of its own pod
    - expression: request.name == variables.nodeName
      reason: Forbidden
      message: an agent may change only the Node that it runs on
    - expression: "!variables.isUpdate || dyn(oldObject.metadata).uid == variables.nodeUID"
      reason: Forbidden
      message: this token is bound to an earlier Node of this name; delete the agent's pod to get a new one
    - expression: >-
        !variables.isUpdate || (
        variables.after.all(key, key == 'rota/report' || variables.before[?key] == variables.after[?key]) &&
        variables.before.all(key, key == 'rota/report' || key in variables.after))
      reason: Forbidden
      message: an agent may change no annotation but rota/report
    - expression: "!variables.isUpdate || object.metadata.?labels == oldObject.metadata.?labels"
      reason: Forbidden
      message: an agent may not change labels
    - expression: "!variables.isUpdate || (object.?spec == oldObject.?spec && object.?status == oldObject.?status)"
      reason: Forbidden
      message: an agent may not change the spec or status
    # The API server itself protects the rest of the metadata, except managedFields.
    # That field is not checked here, because a legitimate write changes it too.
    - expression: >-
        !variables.isUpdate || (
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName)
      reason: Forbidden
      message: an agent may not change finalizers, ownerReferences or generateName
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-node-agent
spec:
  policyName: rota-node-agent
  validationActions: [Deny]
