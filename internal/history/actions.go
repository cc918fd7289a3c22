package history

// This file finds people's actions in the changes to a Node or the reboot Lease. The plugin lists its own in rota/actions.
// A change with no new entry there was made by other means, so nothing says by whom.

import (
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// listed gives the entries of rota/actions that are new, and whether the annotation has changed at all.
func listed(before, after map[string]string) (actions []protocol.ActionRecord, changed bool) {
	if before[protocol.KeyActions] == after[protocol.KeyActions] {
		return nil, false
	}
	known, _ := protocol.DecodeActions(before[protocol.KeyActions]) // a list that cannot be read has no entries
	all, _ := protocol.DecodeActions(after[protocol.KeyActions])
	return slices.DeleteFunc(all, func(a protocol.ActionRecord) bool { return slices.Contains(known, a) }), true
}

// changes collects the actions that one version of an object shows.
type changes struct {
	// version makes their ids, so that two coordinators that see the same change give it the same one.
	version string
	now     time.Time
	actions []protocol.ActionRecord
}

func (c *changes) add(command protocol.Command, target, reason string) {
	c.actions = append(c.actions, protocol.ActionRecord{ID: c.version + "/" + string(command), Action: command, Target: target, Reason: reason, At: c.now}.Cleaned())
}

// compare adds an action for a key that a person has set, changed or removed. An empty command stands for none.
func (c *changes) compare(target string, before, after protocol.UserAnnotation, set, removed protocol.Command) {
	if after.Set && after != before {
		c.add(set, target, after.Text)
	} else if before.Set && !after.Set && removed != "" {
		c.add(removed, target, "")
	}
}

// inForce leaves out the holds or pauses whose time is up, since it is Rota that removes those.
func (c *changes) inForce(restrictions protocol.Restrictions) protocol.UserAnnotation {
	left := restrictions.InForce(func(t time.Time) bool { return !c.now.Before(t) })
	return protocol.UserAnnotation{Set: len(left) > 0, Text: left.String()}
}

// NodeActions gives those between two versions of a Node. before is nil for a Node that had not been seen.
func NodeActions(before, after *cluster.Node, now time.Time) []protocol.ActionRecord {
	var known map[string]string
	if before != nil {
		known = before.Annotations
	}
	actions, changed := listed(known, after.Annotations)
	for i := range actions {
		actions[i].Target = after.Name
	}
	if changed || before == nil || before.UID != after.UID {
		return actions
	}
	c := changes{version: after.ResourceVersion, now: now}
	was, _ := before.Mode()
	switch mode, _ := after.Mode(); {
	case mode != was && mode.TakesTurns():
		c.add(protocol.CommandOptIn, after.Name, "")
	case was.TakesTurns() && !mode.TakesTurns():
		c.add(protocol.CommandOptOut, after.Name, "")
		return c.actions
	case !mode.TakesTurns(): // these are the steps of an opt-out, or do not concern Rota
		return nil
	}
	cancel := protocol.CommandCancel
	if _, forVersion := before.MinVersion(); forVersion && !before.Requested() || after.Turn != nil && after.Rebooted(after.Turn) && turnMoved(before, after) {
		cancel = "" // Rota has removed a request that is served
	}
	c.compare(after.Name, before.UserAnnotation(protocol.KeyRequest), after.UserAnnotation(protocol.KeyRequest), protocol.CommandRequest, cancel)
	c.addOptions(before, after)
	c.compare(after.Name, before.UserAnnotation(protocol.KeyMaintenance), after.UserAnnotation(protocol.KeyMaintenance), protocol.CommandDrain, protocol.CommandUndrain)
	c.compare(after.Name, c.inForce(before.Holds()), c.inForce(after.Holds()), protocol.CommandHold, protocol.CommandUnhold)
	return c.actions
}

// addOptions records the keys that let a turn past the windows or the drain, under the names of the flags of `request`. They need no
// request beside them, since they also shape the turn that the host asks for.
func (c *changes) addOptions(before, after *cluster.Node) {
	var options []string
	for _, key := range []string{protocol.KeyUrgent, protocol.KeySkipDrain} {
		if after.UserAnnotation(key).Set && !before.UserAnnotation(key).Set {
			options = append(options, strings.TrimPrefix(key, protocol.KeyPrefix))
		}
	}
	if options == nil {
		return
	}
	if len(c.actions) == 0 || c.actions[len(c.actions)-1].Action != protocol.CommandRequest {
		c.add(protocol.CommandRequest, after.Name, "for the node's next turn")
	}
	c.actions[len(c.actions)-1].Options = strings.Join(options, ", ")
}

func turnMoved(before, after *cluster.Node) bool {
	return before.Turn == nil || before.Turn.Encode() != after.Turn.Encode()
}

// LeaseActions gives those between two versions of the Lease, which no coordinator's write may lie between. before is nil for the first.
func LeaseActions(before, after *cluster.Lease, now time.Time) []protocol.ActionRecord {
	var known map[string]string
	if before != nil {
		known = before.Annotations
	}
	actions, changed := listed(known, after.Annotations)
	if changed || before == nil {
		return actions
	}
	c := changes{version: after.ResourceVersion, now: now}
	c.compare("", c.inForce(before.Pauses()), c.inForce(after.Pauses()), protocol.CommandPause, protocol.CommandResume)
	for _, word := range []struct {
		key     string
		command protocol.Command
	}{{protocol.KeyApprove, protocol.CommandApprove}, {protocol.KeyRelease, protocol.CommandRelease}} {
		if value := after.UserAnnotation(word.key); value.Set && value != before.UserAnnotation(word.key) {
			c.add(word.command, value.Text, "")
		}
	}
	for _, release := range after.Blocked() {
		if !slices.Contains(before.Blocked(), release) {
			c.add(protocol.CommandBlock, release.String(), "")
		}
	}
	for _, release := range before.Blocked() {
		if !slices.Contains(after.Blocked(), release) {
			c.add(protocol.CommandUnblock, release.String(), "")
		}
	}
	return c.actions
}
