package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/protocol"
)

// hostUnit is the agent as a service of systemd, which may start before the
// host has joined a cluster.
type hostUnit struct {
	*options
	lock    hostLock
	working atomic.Pointer[agent.Agent]
	status  string
}

func (o *options) runAsUnit(ctx context.Context) (err error) {
	if o.kubeconfig == "" {
		return errors.New("--host-unit needs kubelet's kubeconfig: set kubeconfig in the --config file")
	}
	u := hostUnit{options: o}
	if u.lock, err = openHostLock(o.hostRoot); err != nil {
		return err
	}
	if err := o.serveProbes(ctx, &u.working); err != nil {
		return err
	}
	// Ready at once: a boot must not hang on a cluster that may need this very host.
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return fmt.Errorf("notifying systemd: %w", err)
	}
	for err == nil && ctx.Err() == nil {
		was := u.identity()
		err = runUntil(ctx, func() bool { return u.identity() != was }, u.work)
	}
	return err
}

// identity is what can change as a host joins a cluster, or joins again. A
// certificate that the kubeconfig only names is reloaded by client-go.
type identity struct{ nodeName, kubeconfig string }

func (u *hostUnit) identity() identity {
	content, _ := os.ReadFile(u.kubeconfig) // work reports the error
	return identity{u.name(), string(content)}
}

func (u *hostUnit) work(ctx context.Context) (err error) {
	var cluster *rest.Config
	if err := await(ctx, func() bool {
		if cluster, err = u.cluster(); err != nil {
			u.heartbeat(protocol.Clean("Waiting for a kubeconfig: " + err.Error()))
		}
		return err == nil
	}); err != nil {
		return err
	}
	a, err := u.newAgent(cluster, u.heartbeat)
	if err != nil {
		return err
	}
	// Before the lock, so that a unit that is set up wrongly displaces no pod.
	if err := a.AwaitNode(ctx); err != nil {
		return err
	}
	defer u.lock.release()
	if err := await(ctx, func() bool {
		taken := u.lock.takeForUnit()
		if !taken {
			u.heartbeat("Waiting for another agent on this host to stand by")
		}
		return taken
	}); err != nil {
		return err
	}
	u.working.Store(a)
	defer u.working.Store(nil)
	return a.Run(ctx)
}

// pulse feeds the watchdog and sets the status line. Only the loop that does
// the work calls it, so systemd restarts an agent that hangs.
func (u *hostUnit) heartbeat(status string) {
	if status != u.status {
		slog.Info("Status", "status", status)
		u.status = status
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyWatchdog+"\nSTATUS="+status); err != nil {
		slog.Warn("Cannot notify systemd", "error", err)
	}
}
