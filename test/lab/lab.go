// Package lab runs Rota on one machine, without root.
//
// Real: the built programs under the shipped RBAC, etcd, kube-apiserver, the
// controller-manager, the scheduler, and a dbus-daemon for each host.
// Stand-ins: kubelet, and the services on each bus (see package standin).
//
// A ControlPlane serves one Cluster at a time, and a Lab is a Cluster with Rota
// on it. Tests get either from package labtest.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/observe"
	"github.com/rota/rota/test/standin"
)

// QuickPolicy has none of the waits that a real cluster wants.
const QuickPolicy = "{settleTime: 0s, minUptime: 0s, drain: {postDelay: 0s}}"

// QuickPolicyWith is QuickPolicy and more keys, written as they would be between its braces.
func QuickPolicyWith(keys string) string {
	return strings.TrimSuffix(QuickPolicy, "}") + ", " + keys + "}"
}

// NextVersion is an update for a host that runs standin.DefaultVersion.
const NextVersion = "4593.2.5"

// Options describe a Lab.
type Options struct {
	// Nodes is the number of managed nodes, named node-1 and so on.
	Nodes int
	// Unmanaged is the number of further nodes, which run an agent but have no label.
	Unmanaged int
	// Policy is config.yaml, QuickPolicy if empty.
	Policy string
	// Downtime is how long a host takes to reboot.
	Downtime time.Duration
	// Hosts describe the hosts of the first nodes. The others are plain Flatcar hosts.
	Hosts []standin.Config
	// Unobserved leaves Lab.Observer nil.
	Unobserved bool
	// Proxied has the coordinators and agents reach the API server through Lab.Proxy.
	Proxied bool
	// Components are installed before the coordinator starts, and removed by Close.
	Components []Component
	// Agent is the path of the agent that the hosts run, the checkout's if empty.
	Agent string
	// Shipped installs every object of `make manifests` as kubectl would, so that a person can apply them again.
	// An agent then runs only where the shipped DaemonSet has a pod. The control plane can serve no later Lab.
	Shipped bool
}

// Lab is a cluster with hosts behind its nodes, and Rota running.
type Lab struct {
	*Cluster
	Nodes    []*Node
	Observer *observe.Observer
	// Coordinators are all that were ever started, in order.
	Coordinators []*Process
	// Proxy is nil unless Options.Proxied is set.
	Proxy *Proxy

	checkout   Checkout
	agent      string
	shipped    bool
	components []Component
	downtime   time.Duration
	logDir     string
	ctx        context.Context
	end        context.CancelCauseFunc
}

// Start returns once Rota has taken over every managed node. The lab lasts until
// Close, which leaves the cluster for the caller to Reset.
func Start(ctx context.Context, cluster *Cluster, checkout Checkout, options Options) (*Lab, error) {
	dir, err := os.MkdirTemp(cluster.dir.path, "")
	if err != nil {
		return nil, err
	}
	l := &Lab{Cluster: cluster, checkout: checkout, agent: cmp.Or(options.Agent, checkout.Path(Agent)), shipped: options.Shipped, downtime: options.Downtime, logDir: dir}
	l.ctx, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := l.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("start the lab: %w\n%s", err, l.Logs()), l.Close())
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context, options Options) (err error) {
	if err := l.install(ctx); err != nil {
		return err
	}
	for _, component := range options.Components {
		if err := l.installComponent(ctx, component); err != nil {
			return err
		}
	}
	if options.Proxied {
		if l.Proxy, err = startProxy(l.Config); err != nil {
			return err
		}
	}
	if policy := cmp.Or(options.Policy, QuickPolicy); l.shipped {
		_, err = l.FillPolicy(ctx, policy)
	} else {
		err = l.SetPolicy(ctx, policy)
	}
	if err != nil {
		return err
	}
	if !options.Unobserved {
		if err := l.RestartObserver(); err != nil {
			return err
		}
	}
	for i := range options.Nodes + options.Unmanaged {
		var host standin.Config
		if i < len(options.Hosts) {
			host = options.Hosts[i]
		}
		node, err := l.newNode(fmt.Sprintf("node-%d", i+1), i < options.Nodes, host)
		if err != nil {
			return err
		}
		l.Nodes = append(l.Nodes, node)
	}
	if _, err := l.StartCoordinator(ctx); err != nil {
		return err
	}
	var joining errgroup.Group
	for i, node := range l.Nodes {
		joining.Go(func() error {
			if err := node.join(ctx); err != nil || i >= options.Nodes {
				return err
			}
			if i < len(options.Hosts) { // it need not be up to date
				return Await(ctx, func() error { return l.checkReported(ctx, node.Name) })
			}
			return Await(ctx, func() error { return l.CheckReason(ctx, node.Name, protocol.UpToDate) })
		})
	}
	return joining.Wait()
}

// Join adds a managed node, as an autoscaler would.
func (l *Lab) Join(ctx context.Context, name string) (*Node, error) {
	node, err := l.newNode(name, true, standin.Config{})
	if err != nil {
		return nil, err
	}
	l.Nodes = append(l.Nodes, node)
	return node, node.join(ctx)
}

// Context ends when the lab closes, or breaks down of itself; its cause says which.
func (l *Lab) Context() context.Context { return l.ctx }

// Close stops the programs and the hosts, and deletes what Rota created.
func (l *Lab) Close() error {
	errs := []error{context.Cause(l.ctx)}
	l.end(nil)
	for _, coordinator := range l.Coordinators {
		coordinator.Kill()
	}
	var closing sync.WaitGroup
	hostErrs := make([]error, len(l.Nodes))
	for i, node := range l.Nodes {
		closing.Go(func() { hostErrs[i] = node.close() })
	}
	closing.Wait()
	if l.Proxy != nil {
		l.Proxy.close()
	}

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	errs = append(errs, deleteAll(ctx,
		l.Client.CoordinationV1().Leases(protocol.DefaultNamespace),
		l.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace),
	), l.removeComponents(ctx), os.RemoveAll(l.logDir))
	return errors.Join(append(errs, hostErrs...)...)
}

// StartCoordinator starts one more coordinator, which runs on no node, with these flags besides the usual ones.
func (l *Lab) StartCoordinator(ctx context.Context, flags ...string) (*Process, error) {
	name := l.coordinatorPath(len(l.Coordinators))
	if err := l.writeAccountKubeconfig(ctx, name+".kubeconfig", coordinatorAccount, nil); err != nil {
		return nil, err
	}
	p, err := startProcess(l.Command(context.Background(), Coordinator, append([]string{
		"--kubeconfig=" + name + ".kubeconfig", "--namespace=" + protocol.DefaultNamespace, "--listen=127.0.0.1:0",
	}, flags...)...), name+".log")
	if err != nil {
		return nil, err
	}
	l.Coordinators = append(l.Coordinators, p)
	return p, nil
}

// RestartObserver begins a new history.
func (l *Lab) RestartObserver() (err error) {
	l.Observer, err = observe.Start(l.ctx, l.Client)
	return err
}

func (l *Lab) coordinatorPath(index int) string {
	return filepath.Join(l.logDir, fmt.Sprintf("coordinator-%d", index+1))
}

// Command prepares a run of a program. It inherits no environment, so it finds
// neither the user's cluster nor, as its bus address leads nowhere, this machine's bus.
func (l *Lab) Command(ctx context.Context, program Program, args ...string) *exec.Cmd {
	return l.command(ctx, l.checkout.Path(program), args...)
}

func (l *Lab) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = l.logDir
	cmd.Env = []string{"HOME=" + l.logDir, "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + filepath.Join(l.logDir, "no-bus")}
	return cmd
}

// Rota runs `kubectl rota` as the administrator, and returns what it printed.
func (l *Lab) Rota(ctx context.Context, args ...string) (string, error) {
	cmd := l.Command(ctx, Plugin, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+l.Kubeconfig)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl rota %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return string(out), err
}

// Logs returns the end of each program's log.
func (l *Lab) Logs() string {
	var all strings.Builder
	logs, _ := filepath.Glob(filepath.Join(l.logDir, "*.log")) // fails only on a bad pattern
	for _, log := range logs {
		fmt.Fprintf(&all, "--- %s\n%s\n", filepath.Base(log), tail(log, 60))
	}
	return all.String()
}

// checkReported returns nil once status shows what a node's agent has reported.
func (l *Lab) checkReported(ctx context.Context, node string) error {
	status, err := l.NodeStatus(ctx, node)
	if err == nil && status.Version == "" {
		return fmt.Errorf("%s is %s", node, status.Reason)
	}
	return err
}
