package lab

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/standin"
)

// Node is a stand-in host with a kubelet and a real agent. When the host shuts
// down both stop, and the next boot starts them again.
type Node struct {
	Name    string
	Host    *standin.Host
	Kubelet *Kubelet

	lab *Lab

	mu         sync.Mutex // held throughout a shutdown or a boot
	agent      *Process
	agentPod   types.UID // the pod that the agent's token is bound to
	keepDown   bool
	down       bool
	spareAgent bool
	// badForPods is a version on which no ordinary pod gets ready.
	badForPods string
}

func (l *Lab) newNode(name string, managed bool, config standin.Config) (*Node, error) {
	n := &Node{Name: name, lab: l}
	config.Dir, config.OnShutdown = n.path(""), n.onShutdown
	host, err := standin.Start(config)
	if err != nil {
		return nil, fmt.Errorf("start host %s: %w", name, err)
	}
	labels := map[string]string{LabelHost: "true"}
	if managed {
		labels[protocol.KeyManaged] = string(protocol.ModeManaged)
	}
	n.Host, n.Kubelet = host, l.newKubelet(name, host.MachineID(), labels)
	return n, nil
}

func (n *Node) path(suffix string) string { return filepath.Join(n.lab.logDir, n.Name+suffix) }

func (n *Node) join(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.startServices(ctx); err != nil {
		return err
	}
	if n.lab.shipped {
		go n.followAgentPod()
	}
	return n.Kubelet.awaitSchedulable(ctx)
}

// Agent is the agent that was started last.
func (n *Node) Agent() *Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.agent
}

// RestartAgent kills the agent, if it runs, and starts another.
func (n *Node) RestartAgent(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.restartAgent(ctx)
}

// KeepDown makes the host stay down after its next shutdown, until Boot.
func (n *Node) KeepDown() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.keepDown = true
}

// BreakPodsOn keeps ordinary pods from getting ready in the host's later boots of a version.
func (n *Node) BreakPodsOn(version string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.badForPods = version
}

// Crash takes the host down with nobody asking, until Boot. It also marks the Node as the node controller would after 40 seconds.
func (n *Node) Crash(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.shutDown(ctx)
	patch := []byte(`{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`)
	_, err := n.lab.Client.CoreV1().Nodes().Patch(ctx, n.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// FallBack crashes the host, and has its boot loader start an earlier version.
func (n *Node) FallBack(ctx context.Context, version string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.shutDown(ctx)
	// With the agent gone, nothing sees this step, which only stands for the boot loader's choice.
	if err := n.Host.Stage(version); err != nil {
		return err
	}
	return n.boot(ctx)
}

// Down reports whether the host has shut down and not yet booted.
func (n *Node) Down() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.down
}

// Boot brings up a host that is down, and power-cycles one that is not.
func (n *Node) Boot(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.down {
		n.shutDown(ctx)
	}
	return n.boot(ctx)
}

func (n *Node) onShutdown() {
	n.mu.Lock()
	defer n.mu.Unlock()
	ctx := n.lab.ctx
	if ctx.Err() != nil {
		return
	}
	n.shutDown(ctx)
	if n.keepDown {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(n.lab.downtime):
		if err := n.boot(ctx); err != nil {
			n.lab.end(fmt.Errorf("boot %s: %w", n.Name, err))
		}
	}
}

func (n *Node) shutDown(ctx context.Context) {
	// The kubelet stops first, so that it cannot finish a late drain behind the observer's back.
	n.Kubelet.Stop()
	if n.lab.Observer != nil {
		n.lab.Observer.Shutdown(ctx, n.Name)
	}
	if !n.spareAgent {
		n.killAgent()
	}
	n.down = true
}

func (n *Node) boot(ctx context.Context) error {
	if !n.spareAgent {
		n.killAgent()
	}
	if err := n.Host.Boot(); err != nil {
		return err
	}
	n.down, n.keepDown = false, false
	// A host may boot while the API is away.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return Await(ctx, func() error { return n.startServices(ctx) })
}

func (n *Node) startServices(ctx context.Context) error {
	n.Kubelet.breaksPods = n.badForPods != "" && n.Host.Version() == n.badForPods
	if err := n.Kubelet.Start(ctx, n.Host.BootID()); err != nil || n.spareAgent {
		return err
	}
	if n.lab.shipped {
		return n.matchAgentPod(ctx)
	}
	return n.restartAgent(ctx)
}

func (n *Node) restartAgent(ctx context.Context) error {
	n.killAgent()
	pod, err := n.lab.agentPod(ctx, n.Name)
	if err != nil {
		return err
	}
	return n.startAgent(ctx, pod)
}

func (n *Node) startAgent(ctx context.Context, pod *authenticationv1.BoundObjectReference) (err error) {
	n.killAgent()
	n.agentPod = pod.UID
	kubeconfig := n.path(".kubeconfig")
	if err := n.lab.writeAccountKubeconfig(ctx, kubeconfig, agentAccount, pod); err != nil {
		return err
	}
	cmd := n.lab.command(context.Background(), n.lab.agent,
		"--node-name="+n.Name, "--kubeconfig="+kubeconfig, "--host-root="+n.Host.Root())
	cmd.Env = append(cmd.Env, "DBUS_SYSTEM_BUS_ADDRESS="+n.Host.BusAddress())
	n.agent, err = startProcess(cmd, n.path("-agent.log"))
	return err
}

func (n *Node) killAgent() {
	if n.agent != nil {
		n.agent.Kill()
	}
}

func (n *Node) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.killAgent()
	return n.Host.Close()
}
