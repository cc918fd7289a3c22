package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// Server is a process of the control plane.
type Server string

// The servers that a test may kill.
const (
	Etcd      Server = "etcd"
	APIServer Server = "apiserver"

	scheduler         Server = "scheduler"
	controllerManager Server = "controller-manager"
)

// Crash kills a server with SIGKILL, leaves it down for a time, and returns
// once it has started again and the API is ready.
func (cp *ControlPlane) Crash(ctx context.Context, server Server, down time.Duration) error {
	var dependants []Server
	if server == APIServer {
		// Left running, their caches would lag by up to a minute, for which the
		// controller-manager would take healthy nodes for dead.
		dependants = []Server{scheduler, controllerManager}
	}
	for _, name := range append(dependants, server) {
		cp.process(name).Kill()
	}
	time.Sleep(down)
	if server == Etcd { // it will not listen where it left a socket
		if err := os.Remove(filepath.Join(cp.dir.path, "client:0")); err != nil {
			return err
		}
	}
	if err := cp.startAgain(server); err != nil {
		return err
	}
	err := Await(ctx, func() error {
		// /readyz alone may repeat its last verdict on etcd.
		if err := cp.Client.CoreV1().RESTClient().Get().Resource("namespaces").Name("default").Do(ctx).Error(); err != nil {
			return err
		}
		return cp.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	for _, name := range dependants {
		if err := cp.startAgain(name); err != nil {
			return err
		}
	}
	return nil
}

func (cp *ControlPlane) startAgain(server Server) error {
	dead := cp.process(server)
	cmd := exec.Command(dead.cmd.Path, dead.cmd.Args[1:]...)
	cmd.Dir, cmd.Env = dead.cmd.Dir, dead.cmd.Env
	p, err := startProcess(cmd, dead.log)
	if err == nil {
		cp.processes[slices.Index(cp.processes, dead)] = p
	}
	return err
}

func (cp *ControlPlane) process(server Server) *Process {
	return cp.processes[slices.IndexFunc(cp.processes, func(p *Process) bool { return filepath.Base(p.log) == string(server)+".log" })]
}
