package admission

// The checks in this file are about what the agent reports of its host.

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

func (c *Checker) hostIsUnfit(s Subject) *protocol.Condition { return c.HostProblem(s.Node) }

// HostProblem is nil only if the node has a report, of its present boot, with no fault.
func (c *Checker) HostProblem(node *cluster.Node) *protocol.Condition {
	switch report := node.Report; {
	case node.ReportErr != nil:
		return unreadableReport(node)
	case report == nil:
		return cmp.Or(c.AgentUnauthorized(), noReport(node))
	case report.BootID != node.BootID:
		return cmp.Or(c.AgentUnauthorized(),
			fails(protocol.AgentUnavailable, "The agent's report is not from the boot that kubelet reports; check that both run on %s.", node.Name))
	case report.Fault != nil:
		return fails(protocol.HostError, "The agent reports an error from %s (%s). It keeps trying; fix the cause on %s.",
			report.Fault.Source, phrase.Clause(report.Fault.Message), node.Name)
	}
	return nil
}

// AgentUnauthorized gives the permissions whose lack would explain a silent agent, or nil.
func (c *Checker) AgentUnauthorized() *protocol.Condition {
	// With no DaemonSet and no role at all, the agents are host units, which do not use the service account.
	if len(c.Missing.Agent) == 0 || c.Missing.NoAgentRole && c.AgentDaemonSet() == nil {
		return nil
	}
	return new(view.MissingPermission("agent", c.Missing.Agent))
}

func noReport(node *cluster.Node) *protocol.Condition {
	return fails(protocol.AgentUnavailable, "The agent has not reported; check that it runs on %s.", node.Name)
}

func unreadableReport(node *cluster.Node) *protocol.Condition {
	remedy := fmt.Sprintf("have the agent write it again by running `kubectl annotate node %s %s-`", node.Name, protocol.KeyReport)
	if errors.Is(node.ReportErr, protocol.ErrNewerFormat) {
		remedy = "upgrade the coordinator"
	}
	return fails(protocol.AgentUnavailable, "The annotation %s cannot be read (%s); %s.", protocol.KeyReport, phrase.Clause(node.ReportErr.Error()), remedy)
}

// AgentAwaits says what keeps an agent from bringing its host into the label's mode. It finishes the sentence "the agent waits for".
func AgentAwaits(report *protocol.Report) string {
	return phrase.Clause(cmp.Or(report.Awaiting, "systemd"))
}

func (c *Checker) inhibited(s Subject) *protocol.Condition {
	if s.Report == nil || s.Report.Inhibitor == nil {
		return nil
	}
	return fails(protocol.Inhibited, "On the host, %s blocks shutdown%s; wait for it, or find it with `systemd-inhibit --list`.",
		s.Report.Inhibitor.Who, protocol.Parenthesize(s.Report.Inhibitor.Why))
}

// rebootIsUnsafe waits out the moments in which a reboot would boot a version that
// nobody has checked: while an update is being installed, and until the boot is marked good.
func (c *Checker) rebootIsUnsafe(s Subject) *protocol.Condition {
	if s.Report == nil {
		return nil
	}
	if source := s.Report.Installing(); source != nil {
		return fails(protocol.AwaitingUpdate, "On the host, %s is installing %s, and a reboot now could boot it unchecked or half written; wait for that to end.",
			source.Name, cmp.Or(source.Incoming, "an update"))
	}
	if s.Report.Unmarked() {
		return fails(protocol.RecentlyBooted, "The host has not marked this boot good yet, so a reboot now would roll it back; wait a minute or two for the mark.")
	}
	return nil
}

func (c *Checker) recentlyBooted(s Subject) *protocol.Condition {
	if s.Report == nil || c.Policy.MinUptime == 0 {
		return nil
	}
	upEnough := s.Report.BootTime.Add(c.Policy.MinUptime)
	if c.Reached(upEnough) {
		return nil
	}
	return new(protocol.NewCondition(protocol.RecentlyBooted, "The host has only just booted, and a reboot now could roll it back; it may go from %s (minUptime).",
		c.Time(upEnough)).EndingAt(upEnough))
}
