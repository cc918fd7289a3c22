# This policy lets the coordinator create pods only as a dry run. RBAC cannot tell a dry run
# from a real create, and whoever can create pods in any namespace can become root on any node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-check-replacements
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    # This matches the service account in any namespace, so that the policy applies wherever Rota is installed.
    - name: is-coordinator
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:rota-coordinator$')
  validations:
    - expression: request.?dryRun.orValue(false)
      reason: Forbidden
      message: the coordinator may create a pod only as a dry run
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-check-replacements
spec:
  policyName: rota-check-replacements
  validationActions: [Deny]
