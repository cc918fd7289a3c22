# This lists no users or groups, because the Role in rbac.yaml grants it to the agent.
# The coordinator runs under the built-in restricted-v2.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: rota-node-agent
priority: 0 # the schema requires a priority, and 0 does not outrank any other SCC
allowHostDirVolumePlugin: true
volumes: [hostPath, projected] # projected is for the service account's token
runAsUser:
  type: MustRunAs
  uid: 0
# Admission gives the pod this type. The usual container_t may not use the
# system bus, or write /var/lib/rota.
seLinuxContext:
  type: MustRunAs
  seLinuxOptions:
    type: spc_t
fsGroup:
  type: MustRunAs
  ranges: [{min: 0, max: 0}]
supplementalGroups:
  type: MustRunAs
  ranges: [{min: 0, max: 0}]
seccompProfiles: [runtime/default]
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
allowedCapabilities: []
defaultAddCapabilities: []
forbiddenSysctls: ["*"]
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
