// Package cluster runs a Kubernetes cluster whose nodes really reboot. Each is a
// systemd-nspawn container with systemd, dbus, logind, containerd, kubelet and
// kube-proxy. A reboot restarts all of a node's userspace, but not the kernel.
//
// It works only inside a sandbox, after Prepare, and for one cluster at a time.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/observe"
	"github.com/rota/rota/test/tools"
)

// Options describe a Cluster.
type Options struct {
	// Nodes is the number of nodes, named node-1 and so on.
	Nodes int
	OS    OS
	// Files go on every node before its first boot: contents by absolute path.
	Files map[string]string
}

// Cluster is a control plane and its nodes, without Rota.
type Cluster struct {
	*lab.ControlPlane
	Nodes []*Node
	// Observer starts once every node takes pods.
	Observer *observe.Observer

	kit  kit
	logs string
	ctx  context.Context
	end  context.CancelCauseFunc
	// running counts the goroutines that keep nodes going.
	running sync.WaitGroup
}

// Start returns once every node takes pods. All logs go to the directory logs.
func Start(ctx context.Context, options Options, logs string) (*Cluster, error) {
	if !sandbox.Inside() {
		return nil, errors.New("not in a sandbox: TestMain must call sandbox.Main")
	}
	k, err := findKit()
	if err := errors.Join(err, createNetwork()); err != nil {
		return nil, err
	}
	c := &Cluster{kit: k, logs: logs}
	c.ctx, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer context.AfterFunc(c.ctx, giveUp)()
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("start the cluster: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) (err error) {
	var names []string
	for i := range options.Nodes {
		names = append(names, fmt.Sprintf("node-%d", i+1))
	}
	c.ControlPlane, err = lab.StartControlPlaneFor(ctx,
		lab.RealNodes{Names: names, Address: gateway, Scratch: sandbox.Scratch, Logs: c.logs})
	if err != nil {
		return err
	}
	var joining errgroup.Group
	for i, name := range names {
		node := &Node{Name: name, cluster: c, number: i + 1}
		c.Nodes = append(c.Nodes, node)
		if err := node.install(ctx, options); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
		c.running.Go(func() {
			if err := node.run(c.ctx); err != nil {
				c.end(fmt.Errorf("%s: %w", name, err))
			}
		})
		joining.Go(func() error { return lab.Await(ctx, func() error { return c.checkTakesPods(ctx, name) }) })
	}
	if err := joining.Wait(); err != nil {
		return err
	}
	c.Observer, err = observe.Start(c.ctx, c.Client)
	return err
}

func (c *Cluster) checkTakesPods(ctx context.Context, name string) error {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err == nil && len(node.Spec.Taints) > 0 { // a new Node is tainted until it is Ready
		return fmt.Errorf("%s has the taints %v", name, node.Spec.Taints)
	}
	return err
}

// Context ends when the cluster closes, or breaks down of itself; its cause says which.
func (c *Cluster) Context() context.Context { return c.ctx }

// Close cuts the nodes' power, and removes all but the logs.
func (c *Cluster) Close() error {
	errs := []error{context.Cause(c.ctx)}
	c.end(nil)
	c.running.Wait()
	for _, node := range c.Nodes {
		errs = append(errs, node.removeDisk())
	}
	if c.ControlPlane != nil {
		errs = append(errs, c.ControlPlane.Close())
	}
	return errors.Join(append(errs, removeNetwork())...)
}

// Kubectl runs kubectl as the administrator, with Rota's plugin at hand, and returns what it printed.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.administer(ctx, tools.Kubectl, args)
}

// Helm runs helm as the administrator, and returns what it printed.
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	return c.administer(ctx, tools.Helm, args)
}

func (c *Cluster) administer(ctx context.Context, tool tools.Tool, args []string) (string, error) {
	path, err := tools.Find(ctx, tool)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + filepath.Dir(c.Kubeconfig), "PATH=" + c.kit.guest()}
	return command.Output(cmd)
}

// SaveState adds what the API holds to the logs.
func (c *Cluster) SaveState(ctx context.Context) error {
	var errs []error
	for file, args := range map[string][]string{
		"status.txt":   {"rota", "status"},
		"events.txt":   {"get", "events", "--all-namespaces", "--sort-by=.metadata.resourceVersion"},
		"objects.yaml": {"get", "nodes,pods,leases,poddisruptionbudgets", "--all-namespaces", "--output=yaml"},
	} {
		out, err := c.Kubectl(ctx, args...)
		errs = append(errs, err, os.WriteFile(filepath.Join(c.logs, file), []byte(out+"\n"), 0o644))
	}
	return errors.Join(errs...)
}
