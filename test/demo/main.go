// Command demo rolls an update through a throw-away cluster and judges the
// result from outside. With BAD=1 the update breaks pods. With KEEP=1 the
// cluster stays up until Ctrl-C, and takes commands for its hosts.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/tools"
	"github.com/rota/rota/test/workload"
)

const (
	nodes = 5
	// policy shortens the default waits, but leaves each phase long enough to see.
	policy       = "{settleTime: 2s, minUptime: 0s, drain: {postDelay: 1s}, rebootTimeout: 30s, recovery: {timeout: 12s}}"
	downtime     = 2 * time.Second
	rollPatience = 5 * time.Minute
)

var options = lab.Options{Nodes: nodes, Policy: policy, Downtime: downtime, Shipped: true}

const introduction = `Rota demo: %d nodes, one update, one reboot at a time.

  Real:       Rota's programs under their RBAC, etcd, kube-apiserver,
              controller-manager, scheduler, and a dbus-daemon for each node.
  Stand-ins:  kubelet, update-engine, locksmithd, systemd and logind.
              Nothing on this machine reboots.

`

const thingsToTry = `
The cluster stays up until Ctrl-C. In another terminal, in this checkout:

  export KUBECONFIG=%q PATH=%q:"$PATH"

  kubectl rota status
  kubectl rota request node-2                # one more reboot
  kubectl get pods -n %s -o wide
  kubectl rota hold node-3 --reason "not now"
  kubectl rota request node-3                # status then says why it waits
  kubectl rota unhold node-3
  kubectl rota history --summary             # when each node was last patched

The README's install works here too, with no registry. docs/demo.md has that,
a policy for a mixed fleet, and how to make a bad update and clear it.

`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	keep, keepErr := isOn("KEEP", "leave the cluster up")
	bad, badErr := isOn("BAD", "roll an update that breaks pods")
	if err := errors.Join(keepErr, badErr); err != nil {
		return err
	}
	fmt.Printf(introduction, nodes)

	fmt.Println("Building the programs...")
	checkout, err := lab.Build(ctx)
	if err != nil {
		return err
	}
	fmt.Println("Starting the cluster...")
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Close()) }()

	limited, cancel := context.WithTimeout(ctx, rollPatience)
	defer cancel()
	cluster, err := plane.NewCluster(limited)
	if err != nil {
		return err
	}
	l, err := lab.Start(limited, cluster, checkout, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	if err := roll(limited, l, bad); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	if keep {
		return stayUp(ctx, l, checkout)
	}
	return nil
}

// isOn reads a variable that switches something on.
func isOn(name, effect string) (bool, error) {
	value := cmp.Or(os.Getenv(name), "0")
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s is %q: use %[1]s=1 to %[3]s", name, value, effect)
	}
	return on, nil
}

func roll(ctx context.Context, l *lab.Lab, bad bool) error {
	app := workload.App{Namespace: l.Namespace, Name: "web", Replicas: 5, MinAvailable: 4, WarmUpSeconds: 2}
	if err := app.Create(ctx, l.Client); err != nil {
		return err
	}
	if err := lab.Await(ctx, func() error { return app.CheckReady(ctx, l.Client) }); err != nil {
		return err
	}
	fmt.Printf("App %q has %d pods ready, and a budget that wants %d.\n", app.Name, app.Replicas, app.MinAvailable)
	fmt.Printf("Staging %s on every node, over %s.\n\n", lab.NextVersion, standin.DefaultVersion)

	isOver, judge := checkRolled, findings
	if bad {
		fmt.Printf("That version boots well, but no ordinary pod gets ready on it.\n\n")
		isOver, judge = checkBlocked, findingsOfBadUpdate
	}

	began := time.Now()
	for _, node := range l.Nodes {
		if bad {
			node.BreakPodsOn(lab.NextVersion)
		}
		if err := node.Host.Stage(lab.NextVersion); err != nil {
			return err
		}
	}
	story := newNarrator(began)
	err := lab.Await(ctx, func() error {
		status, err := l.Status(ctx)
		story.tell(status)
		return errors.Join(err, isOver(status), app.CheckReady(ctx, l.Client))
	})
	if err != nil {
		return fmt.Errorf("the roll did not finish: %w", err)
	}
	took := time.Since(began)

	status, err := l.Rota(ctx, "status")
	if err != nil {
		return err
	}
	fmt.Printf("\n$ kubectl rota status\n%s", status)
	seen, err := l.Observer.History(ctx)
	if err != nil {
		return err
	}
	return summarise(judge(l, seen, app), took)
}

// checkRolled says only when to stop watching. The verdict is the observer's.
func checkRolled(status protocol.Status) error {
	for _, node := range status.Nodes {
		if node.Reason != protocol.UpToDate || node.Version != lab.NextVersion {
			return fmt.Errorf("%s is %s: %s", node.Name, node.Reason, node.Message)
		}
	}
	return nil
}

func checkBlocked(status protocol.Status) error {
	for _, node := range status.Nodes {
		if node.Reason != protocol.VersionBlocked || node.Phase != protocol.Idle {
			return fmt.Errorf("%s is %s: %s", node.Name, node.Reason, node.Message)
		}
	}
	return nil
}

// linkTools gathers kubectl and the plugin in a directory for PATH, which goes when the cluster does.
func linkTools(ctx context.Context, l *lab.Lab, checkout lab.Checkout) (string, error) {
	kubectl, err := tools.Find(ctx, tools.Kubectl)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(l.Kubeconfig), "path")
	return dir, errors.Join(
		os.Mkdir(dir, 0o700),
		os.Symlink(kubectl, filepath.Join(dir, "kubectl")),
		os.Symlink(checkout.Path(lab.Plugin), filepath.Join(dir, string(lab.Plugin))),
	)
}

// attend obeys the lines that are typed, tells what happens, and keeps the waits short, until ctx or the lab ends.
func attend(ctx context.Context, l *lab.Lab, typed <-chan string) {
	story := newNarrator(time.Now())
	for {
		select {
		case line := <-typed:
			if err := obey(ctx, l, line); err != nil {
				fmt.Println(err)
			}
		case <-ctx.Done():
			return
		case <-l.Context().Done():
			return // Close reports the cause
		case <-time.After(200 * time.Millisecond):
			// A person at play may delete the policy or the status, so neither error ends the demo.
			if filled, _ := l.FillPolicy(ctx, policy); filled {
				fmt.Printf("The policy was empty, as an install leaves it. The demo has put its short waits back:\n  %s\n", policy)
			}
			status, _ := l.Status(ctx)
			story.tell(status)
		}
	}
}

func stayUp(ctx context.Context, l *lab.Lab, checkout lab.Checkout) error {
	path, err := linkTools(ctx, l, checkout)
	if err != nil {
		return err
	}
	fmt.Printf(thingsToTry, l.Kubeconfig, path, l.Namespace)
	fmt.Print(consoleHelp)
	attend(ctx, l, readLines(os.Stdin))
	return nil
}
