package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

// heartbeatInterval is the longest that an idle loop goes without calling Config.Heartbeat.
const heartbeatInterval = 20 * time.Second

// AwaitNode returns nil once the Node can be read. It is for an agent that
// starts before kubelet has registered it.
func (a *Agent) AwaitNode(ctx context.Context) error {
	for ctx.Err() == nil {
		_, err := a.watcher.client.get(ctx)
		switch {
		case err == nil:
			a.watcher.reachable.Store(true)
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case apierrors.IsNotFound(err):
			a.heartbeat("Waiting for kubelet to register Node " + a.config.NodeName)
		case apierrors.IsForbidden(err): // what a kubelet gets for any Node but its own
			a.heartbeat(fmt.Sprintf("Waiting for permission to read Node %s; check node-name: %v", a.config.NodeName, err))
		default:
			a.heartbeat(fmt.Sprint("Waiting for the API: ", err))
		}
		program.Sleep(ctx, a.watcher.backOff(err))
	}
	return ctx.Err()
}

func (a *Agent) heartbeat(status string) {
	if a.config.Heartbeat != nil {
		a.config.Heartbeat(protocol.Clean(status))
	}
}

// status describes the agent's state in one line, for systemctl status.
func (a *Agent) status() string {
	if !a.watcher.reachable.Load() {
		return "Cannot reach the API server"
	}
	name, report := a.config.NodeName, a.memory.report
	mode, labelled := a.watcher.node.mode()
	if !labelled {
		return fmt.Sprintf("Leaving the host alone: there is no Node %s with the label %s", name, protocol.KeyManaged)
	}
	parts := []string{fmt.Sprintf("Node %s has %s=%s", name, protocol.KeyManaged, mode)}
	switch {
	case report.MayBeGoingDown():
		parts = append(parts, "rebooting in its turn")
	case report.Need != "":
		parts = append(parts, fmt.Sprintf("it needs a reboot (%s)", report.Need))
	}
	if report.Awaiting != "" {
		parts = append(parts, "it waits for "+report.Awaiting)
	}
	if report.Fault != nil {
		parts = append(parts, report.Fault.Message)
	}
	return strings.Join(parts, "; ")
}
