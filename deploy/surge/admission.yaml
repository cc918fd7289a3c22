# RBAC can only let the coordinator patch every part of every pod, its image included. This narrows that
# to moving a pod's hash from the label pod-template-hash to the annotation rota/surged, and back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-surge
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # This covers more than RBAC grants, so that the policy still holds if the coordinator gets a wider role.
      # An eviction and a dry run of a new pod are creates, so neither is matched.
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [pods, pods/*]
  matchConditions:
    # This matches the service account in any namespace, so that the policy applies wherever Rota is installed.
    - name: is-coordinator
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:rota-coordinator$')
  variables:
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: hadHash
      expression: "'pod-template-hash' in variables.oldLabels"
    - name: hasHash
      expression: "'pod-template-hash' in variables.labels"
    - name: removesHash
      expression: variables.hadHash && !variables.hasHash
    - name: addsHash
      expression: variables.hasHash && !variables.hadHash
    - name: keepsHash
      expression: variables.hadHash && variables.hasHash
    # CEL cannot parse JSON here, so the record must start with exactly this text. No label's value holds a quote.
    - name: recordStart
      expression: >-
        '{"format":1,"hash":"' +
        (variables.hadHash ? variables.oldLabels : variables.labels)[?'pod-template-hash'].orValue('') + '",'
  validations:
    - expression: request.?subResource.orValue('') == ''
      reason: Forbidden
      message: the coordinator may not update a pod's subresources
    - expression: object.?spec == oldObject.?spec && object.?status == oldObject.?status
      reason: Forbidden
      message: the coordinator may not change a pod's spec or status
    # The API server itself protects the rest of the metadata, except managedFields.
    # That field is not checked here, because a legitimate write changes it too.
    - expression: >-
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName
      reason: Forbidden
      message: the coordinator may not change a pod's finalizers, ownerReferences or generateName
    - expression: >-
        variables.labels.all(key, key == 'pod-template-hash' || variables.oldLabels[?key] == variables.labels[?key]) &&
        variables.oldLabels.all(key, key == 'pod-template-hash' || key in variables.labels)
      reason: Forbidden
      message: the coordinator may change no label of a pod but pod-template-hash
    - expression: >-
        variables.annotations.all(key, key == 'rota/surged' || variables.oldAnnotations[?key] == variables.annotations[?key]) &&
        variables.oldAnnotations.all(key, key == 'rota/surged' || key in variables.annotations)
      reason: Forbidden
      message: the coordinator may change no annotation of a pod but rota/surged
    - expression: "!variables.keepsHash || variables.labels['pod-template-hash'] == variables.oldLabels['pod-template-hash']"
      reason: Forbidden
      message: the coordinator may not change the value of pod-template-hash
    - expression: >-
        !variables.removesHash || oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false) && owner.apiVersion == 'apps/v1' && owner.kind == 'ReplicaSet')
      reason: Forbidden
      message: the coordinator may remove pod-template-hash only from a pod that a ReplicaSet controls
    - expression: "!variables.removesHash || variables.annotations[?'rota/surged'].orValue('').startsWith(variables.recordStart)"
      reason: Forbidden
      message: the coordinator may remove pod-template-hash only while rota/surged records its value
    - expression: "!variables.addsHash || variables.oldAnnotations[?'rota/surged'].orValue('').startsWith(variables.recordStart)"
      reason: Forbidden
      message: the coordinator may add pod-template-hash only with the value that rota/surged already records
    - expression: >-
        variables.removesHash || !('rota/surged' in variables.annotations) ||
        variables.annotations[?'rota/surged'] == variables.oldAnnotations[?'rota/surged']
      reason: Forbidden
      message: the coordinator may set rota/surged only as it removes pod-template-hash
    - expression: variables.keepsHash || 'rota/surged' in variables.annotations || !('rota/surged' in variables.oldAnnotations)
      reason: Forbidden
      message: the coordinator may remove rota/surged only once pod-template-hash is back
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-surge
spec:
  policyName: rota-surge
  validationActions: [Deny]
