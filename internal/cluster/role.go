package cluster

import "github.com/rota/rota/internal/protocol"

// controlPlaneLabels mark a node that runs an API server or a member of etcd. Labels are the only
// sign that every installer sets. An empty value here stands for any value.
var controlPlaneLabels = []struct{ key, value string }{
	{"node-role.kubernetes.io/control-plane", ""},
	{"node-role.kubernetes.io/master", ""},
	{"node-role.kubernetes.io/etcd", ""},             // k3s, RKE and RKE2
	{"node-role.kubernetes.io/controlplane", ""},     // RKE
	{"node-role.kubernetes.io/arbiter", ""},          // OpenShift
	{"node.kubernetes.io/microk8s-controlplane", ""}, // MicroK8s
	{"node.kubernetes.io/controller", "true"},        // Typhoon
	{"node.k0sproject.io/role", "control-plane"},     // k0s
	{"kubernetes.io/role", "master"},                 // older installers
}

func inControlPlane(labels map[string]string) bool {
	for _, label := range controlPlaneLabels {
		if value, ok := labels[label.key]; ok && (label.value == "" || value == label.value) {
			return true
		}
	}
	return false
}

// Role returns whether the node is a worker or part of the control plane.
func (n *Node) Role() protocol.Role {
	if n.ControlPlane {
		return protocol.ControlPlane
	}
	return protocol.Worker
}
