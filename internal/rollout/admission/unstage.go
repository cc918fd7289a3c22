package admission

import (
	"cmp"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// unstageBatch bounds the writes of one decision, so that blocking a version in a large fleet does not hold up a running turn.
const unstageBatch = 16

// UnstageWrites gives the next writes of rota/unstage. With `onBlocked: unstage`, that annotation
// names a blocked version to each agent that has it staged, and says that it can unstage it.
func (c *Checker) UnstageWrites() (writes []action.Action) {
	for _, node := range c.AllNodes() {
		named, set := node.Annotations[protocol.KeyUnstage]
		if !set && c.Policy.OnBlocked != policy.Unstage {
			continue
		}
		version := c.versionToUnstage(node)
		if string(version) == named && set == (version != "") {
			continue
		}
		after := node.Edit()
		if delete(after.Annotations, protocol.KeyUnstage); version != "" {
			after.Annotations[protocol.KeyUnstage] = string(version)
		}
		if write := (action.WriteNode{Step: action.Unstage, Before: node, After: after}); !c.BackedOff(write) {
			writes = append(writes, write)
		}
		if len(writes) == unstageBatch {
			break
		}
	}
	return writes
}

// versionToUnstage gives the value that a node's rota/unstage should have. The annotation stays after the
// version has been unstaged, because its removal is what tells the agent to let that version come back.
func (c *Checker) versionToUnstage(node *cluster.Node) protocol.Version {
	report := node.Report
	if mode, _ := node.Mode(); c.Policy.OnBlocked != policy.Unstage || !mode.TakesTurns() || report == nil || !report.Can(protocol.CanUnstage) {
		return ""
	}
	version := cmp.Or(report.Staged, report.Unstaged().Version, protocol.Version(node.Annotations[protocol.KeyUnstage]))
	// A deployment that only adds packages has the running version, and unstaging it would take no host off that.
	if version == "" || version == report.Version || c.ledger.BlockOf(report.Running().With(version)) == nil {
		return ""
	}
	return version
}

// howToUnstage is a clause that says who takes a blocked version out of a host's next boot.
func (c *Checker) howToUnstage(report *protocol.Report) string {
	const byHand = "unstage it on the host as the runbook says"
	source := report.Source(func(s protocol.Source) bool { return s.Has(protocol.CanUnstage) })
	switch {
	case c.Policy.OnBlocked != policy.Unstage && source != nil:
		return "set `onBlocked: unstage`, " + byHand
	case c.Policy.OnBlocked != policy.Unstage:
		return byHand
	case source == nil || report.Staged == report.Version:
		return "this host's agent cannot unstage it, so " + byHand
	case source.CannotUnstage != "":
		return "the agent leaves it staged, because " + source.CannotUnstage + "; " + byHand
	}
	return "wait for the agent to unstage it"
}
