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
	// Tell systemd at once that the service is ready. Otherwise the boot would wait for the
	// cluster, which may itself be waiting for this host.
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return fmt.Errorf("notifying systemd: %w", err)
	}
	for err == nil && ctx.Err() == nil {
		was := u.identity()
		err = runUntil(ctx, func() bool { return u.identity() != was }, u.work)
	}
	return err
}

// identity is the configuration that can change when a host joins a cluster, or joins again. The
// agent is restarted when it changes. It leaves out certificate files that the kubeconfig refers
// to, because client-go reloads those itself.
type identity struct{ nodeName, kubeconfig string }

func (u *hostUnit) identity() identity {
	content, _ := os.ReadFile(u.kubeconfig) // work reports the error
	return identity{u.name(), string(content)}
}

// work waits for a kubeconfig, for the Node and for the host lock, in that order, and then runs the
// agent.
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
	// Wait for the Node before taking the lock, so that a misconfigured unit does not stop a
	// working pod.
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

// heartbeat pings systemd's watchdog and sets the unit's status line. It is called from the agent's
// own loop and not from a timer, so that systemd restarts an agent that hangs.
func (u *hostUnit) heartbeat(status string) {
	if status != u.status {
		slog.Info("Status", "status", status)
		u.status = status
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyWatchdog+"\nSTATUS="+status); err != nil {
		slog.Warn("Cannot notify systemd", "error", err)
	}
}
