package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rota/rota/internal/protocol"
)

// pulseEvery is the longest that an idle loop goes without calling Config.Heartbeat.
const pulseEvery = 20 * time.Second

// AwaitNode returns nil once the Node can be read. It is for an agent that
// starts before kubelet has registered it.
func (a *Agent) AwaitNode(ctx context.Context) error {
	for ctx.Err() == nil {
		_, err := a.link.client.get(ctx)
		switch {
		case err == nil:
			a.link.reachable.Store(true)
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case apierrors.IsNotFound(err):
			a.pulse("Waiting for kubelet to register Node " + a.config.NodeName)
		case apierrors.IsForbidden(err): // what a kubelet gets for any Node but its own
			a.pulse(fmt.Sprintf("Waiting for the right to read Node %s; check node-name: %v", a.config.NodeName, err))
		default:
			a.pulse(fmt.Sprint("Waiting for the API: ", err))
		}
		sleep(ctx, a.link.backOff(err))
	}
	return ctx.Err()
}

func (a *Agent) pulse(status string) {
	if a.config.Heartbeat != nil {
		a.config.Heartbeat(protocol.Clean(status))
	}
}

// status is one line on where the agent stands.
func (a *Agent) status() string {
	if !a.link.reachable.Load() {
		return "Not in touch with the API"
	}
	name, report := a.config.NodeName, a.memory.report
	mode, labelled := a.link.node.mode()
	if !labelled {
		return fmt.Sprintf("Leaving the host alone: there is no Node %s with the label %s", name, protocol.KeyManaged)
	}
	parts := []string{fmt.Sprintf("Node %s has %s=%s", name, protocol.KeyManaged, mode)}
	switch {
	case report.Accepted != "" && !report.Refused:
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
