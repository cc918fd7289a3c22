# See https://github.com/rota/rota/blob/main/docs/helm.md

image:
  repository: rota
  # Empty means the chart's appVersion, or no tag if there is a digest.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent

# Such as [{name: my-registry}].
imagePullSecrets: []

# The policy, with the keys of docs/policy.md. Empty means its defaults.
config: {}

# The agent has no tolerations or node selector to set: it must run on every
# node that has the label rota/managed.
agent:
  resources:
    requests: {cpu: 5m, memory: 24Mi}
  extraArgs: []

coordinator:
  # No memory limit, since the caches grow with the cluster.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector:
    kubernetes.io/os: linux
  # These are added to the built-in tolerations for cordoned and control-plane nodes.
  tolerations: []
  extraArgs: []
  extraEnv: []

monitoring:
  # These two need the Prometheus operator.
  podMonitor:
    enabled: false
  rules:
    enabled: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
  # Extra labels for all three objects, such as the label that your Prometheus selects on.
  labels: {}

# The permission to create pods as a dry run, which config.drain.checkReplacements needs.
checkReplacements:
  enabled: false

# The permission to take a pod out of its ReplicaSet, so that its replacement is ready before it goes.
surge:
  enabled: false

# The FleetLock endpoint, which holds zincati's reboots on Fedora CoreOS.
fleetlock:
  enabled: false
  # A free address of the Service network. A host does not use the cluster's DNS, so zincati needs a fixed one.
  clusterIP: ""

# The SELinux type spc_t for the agent, which it needs where SELinux confines pods.
# Flatcar before 3745 lacks that type.
selinux:
  enabled: false

# The agent's SecurityContextConstraints.
openshift:
  enabled: false
