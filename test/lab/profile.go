package lab

import (
	"context"
	"path/filepath"
)

const (
	serviceRange   = "10.96.0.0/24"
	serviceAddress = "10.96.0.1" // where pods find the API server
)

// A profile holds what differs between a control plane for stand-in nodes and one for real ones.
type profile struct {
	address         string
	scratchParent   string
	logs            string // the scratch directory if empty
	users           []user // besides the administrator
	apiServerFlags  []string
	controllerFlags []string
	env             []string
}

type user struct{ file, name, group string }

func standInProfile() profile {
	return profile{
		address: "127.0.0.1",
		// Not TMPDIR, which can be long: the path of a socket must fit in 108 bytes.
		scratchParent: "/tmp",
		apiServerFlags: []string{
			"--authorization-mode=RBAC", "--endpoint-reconciler-type=none",
			"--disable-admission-plugins=ServiceAccount", // nothing in a stand-in pod reads a token
		},
		// With no garbage collector, a test may give a pod an owner that does not exist.
		controllerFlags: []string{"--controllers=deployment,replicaset,statefulset,daemonset,job,disruption,nodelifecycle"},
	}
}

// ProxyUser is kube-proxy, to KubeconfigOf.
const ProxyUser = "kube-proxy"

// RealNodes describes the nodes of a control plane that serves real kubelets.
type RealNodes struct {
	Names []string
	// Address is where they reach the API server.
	Address string
	// Scratch and Logs are directories for the control plane's files.
	Scratch, Logs string
}

// StartControlPlaneFor is StartControlPlane with every controller and admission
// plug-in of an ordinary cluster, and with credentials for its nodes.
func StartControlPlaneFor(ctx context.Context, nodes RealNodes) (*ControlPlane, error) {
	p := profile{
		address: nodes.Address, scratchParent: nodes.Scratch, logs: nodes.Logs,
		users:           []user{{file: ProxyUser, name: "system:kube-proxy", group: "system:authenticated"}},
		apiServerFlags:  []string{"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction"},
		controllerFlags: []string{"--root-ca-file=serving.crt", "--service-account-private-key-file=signing.key"},
	}
	for _, name := range nodes.Names {
		p.users = append(p.users, user{file: name, name: "system:node:" + name, group: "system:nodes"})
	}
	return startControlPlane(ctx, p)
}

// KubeconfigOf is the path of the credentials of ProxyUser, or of a real node by its name.
func (cp *ControlPlane) KubeconfigOf(name string) string {
	return filepath.Join(cp.dir.path, name+".kubeconfig")
}
