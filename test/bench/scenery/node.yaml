# A cloud's worker. The benchmark adds the 50 images that kubelet lists at most.
metadata:
  name: model
  annotations:
    csi.volume.kubernetes.io/nodeid: '{"ebs.csi.aws.com":"i-0123456789abcdef0"}'
    node.alpha.kubernetes.io/ttl: "60"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
    rota/report: replaced
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    beta.kubernetes.io/instance-type: m7i.2xlarge
    failure-domain.beta.kubernetes.io/region: eu-west-1
    kops.k8s.io/instancegroup: nodes
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: model
    kubernetes.io/os: linux
    node-role.kubernetes.io/node: ""
    node.kubernetes.io/instance-type: m7i.2xlarge
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    rota/managed: "true"
spec:
  podCIDR: 100.96.12.0/24
  providerID: aws:///eu-west-1a/i-0123456789abcdef0
status:
  capacity: &room {cpu: "8", memory: 32Gi, pods: "110", ephemeral-storage: 120Gi, hugepages-1Gi: "0", hugepages-2Mi: "0"}
  allocatable: *room
  addresses: [{type: InternalIP, address: 10.20.30.40}, {type: InternalDNS, address: model}, {type: Hostname, address: model}]
  daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
  conditions:
    - {type: NetworkUnavailable, status: "False", reason: CiliumIsUp, message: Cilium is running on this node, lastHeartbeatTime: &then "2027-01-04T09:12:45Z", lastTransitionTime: *then}
    - {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, message: kubelet has sufficient memory available, lastHeartbeatTime: *then, lastTransitionTime: *then}
    - {type: DiskPressure, status: "False", reason: KubeletHasNoDiskPressure, message: kubelet has no disk pressure, lastHeartbeatTime: *then, lastTransitionTime: *then}
    - {type: PIDPressure, status: "False", reason: KubeletHasSufficientPID, message: kubelet has sufficient PID available, lastHeartbeatTime: *then, lastTransitionTime: *then}
    - {type: Ready, status: "True", reason: KubeletReady, message: kubelet is posting ready status, lastHeartbeatTime: *then, lastTransitionTime: *then}
  nodeInfo:
    architecture: amd64
    containerRuntimeVersion: containerd://2.1.4
    kernelVersion: 6.12.58-flatcar
    kubeletVersion: v1.34.3
    operatingSystem: linux
    osImage: Flatcar Container Linux
