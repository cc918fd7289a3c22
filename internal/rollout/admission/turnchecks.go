package admission

// The checks in this file are about a turn that has begun, and what has changed since it did.

import (
	"slices"
	"strings"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// Cancelled is the condition of a turn that is backed out because of a change. The cause is a clause.
func Cancelled(because string) *protocol.Condition {
	return fails(protocol.Cancelled, "The turn was cancelled, because %s; the node gets another turn if it still wants one.", because)
}

func (c *Checker) slotIsLost(s Subject) *protocol.Condition {
	switch {
	case s.Slot == nil:
		return Cancelled("its slot in the reboot Lease is gone")
	case s.Slot.Rebuilt:
		return Cancelled("the reboot Lease had to be rebuilt")
	case s.ReplacedSince(s.Slot, c.Policy.Identity):
		return Cancelled("another machine took the Node over")
	}
	return nil
}

func (c *Checker) paused(Subject) *protocol.Condition { return c.Pause() }

// noLongerWanted passes a node with no report, since nothing is then known of its need.
func (c *Checker) noLongerWanted(s Subject) *protocol.Condition {
	switch {
	case s.forMaintenance() && !s.WantsMaintenance():
		return Cancelled("the repair was called off")
	case !s.forMaintenance() && s.WantsMaintenance():
		return Cancelled("the node is to be drained for a repair instead")
	case s.Report != nil && !s.WantsTurn():
		return Cancelled("the node no longer needs a reboot")
	}
	return nil
}

func (c *Checker) uncordoned(s Subject) *protocol.Condition {
	if !s.Cordoned {
		return Cancelled("someone uncordoned the node")
	}
	return nil
}

// becameCanary stops a node that was admitted beside others, and has since staged a version that nobody has tried.
func (c *Checker) becameCanary(s Subject) *protocol.Condition {
	if !s.Slot.Alone && len(c.ledger.Slots()) > 1 && c.ledger.NeedsCanary(s.Node) {
		return Cancelled("the node has staged a new version, which it must be first to try, alone")
	}
	return nil
}

// stagedVersionChanged ends a grant that the agent will not take, since it was given for another version.
func (c *Checker) stagedVersionChanged(s Subject) *protocol.Condition {
	if s.Report != nil && !s.Record.Expects(*s.Report) {
		return Cancelled("what the host has staged changed after the grant")
	}
	return nil
}

// volumeIsAttached waits for the volume of an evicted pod that is still on the drained
// node. A reboot now would keep it from the pod's replacement for minutes.
func (c *Checker) volumeIsAttached(s Subject) *protocol.Condition {
	var inUse []*cluster.Volume
	for _, pod := range s.Pods {
		inUse = append(inUse, c.VolumesOf(pod)...)
	}
	evicted := s.Record.Baseline.Volumes
	awaited := func(name string) bool {
		return (evicted == nil || slices.Contains(evicted, name)) && !slices.ContainsFunc(inUse, func(v *cluster.Volume) bool { return v.Name == name })
	}
	for _, attachment := range c.AttachmentsOn(s.Name) {
		if attachment.Volume != "" && awaited(attachment.Volume) {
			return fails(protocol.VolumesAttached, "Volume %s has not detached from the drained node; if that lasts, check its storage driver.", protocol.Clean(attachment.Volume))
		}
	}
	// The Node lists its volumes by handle, which is known only for those of CSI. Any other could be that of a volume in use.
	otherAttached := slices.ContainsFunc(s.Attached, func(handle string) bool { return !strings.HasPrefix(handle, cluster.CSIPrefix) }) &&
		!slices.ContainsFunc(inUse, func(v *cluster.Volume) bool { return v.Handle == "" && v.Attachable })
	for _, name := range evicted {
		volume := c.Volumes.Get(cluster.Key{Name: name})
		if volume != nil && awaited(name) && (slices.Contains(s.Attached, volume.Handle) || volume.Handle == "" && otherAttached) {
			return fails(protocol.VolumesAttached, "The drained Node still lists volume %s as attached; if that lasts, check its storage driver.", protocol.Clean(name))
		}
	}
	return nil
}
