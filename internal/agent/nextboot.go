package agent

// This file has the two ways in which the agent changes what the next boot runs: it unstages a
// blocked version, and it unlocks an ostree deployment for a reboot.

import (
	"reflect"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// refetchInterval is how long an updater is kept from fetching after its update was unstaged. It would
// otherwise download the blocked version at every check. A fixed release therefore waits this long at most.
const refetchInterval = 24 * time.Hour

// unstaged returns the record's entry for an update that was unstaged in this boot, or zero.
func (s *step) unstaged() host.Unstaged { return s.Memory.units.During(s.facts.BootID).Unstaged }

// nextDeployment returns the ostree deployment that the next boot would run in place of the booted one, or zero.
func (s *step) nextDeployment() host.Deployment {
	if ostree := s.Memory.updaters.Ostree; ostree != nil {
		return ostree.Next()
	}
	return host.Deployment{}
}

// reboot returns the call to logind that follows an accept. A locked deployment must be unlocked for it, or the reboot would discard the update.
func (s *step) reboot() Reboot {
	if next := s.nextDeployment(); next.Locked {
		return Reboot{Unlock: host.Unlocked{BootID: s.facts.BootID, Deployment: next.ID}}
	}
	return Reboot{}
}

// changeNextBoot returns the next ChangeNextBoot. It returns nil if there is none, or if the last one failed and its retry is not due yet.
// The stored report must be up to date, because the change goes by it.
func (s *step) changeNextBoot(mode protocol.Mode) Effect {
	memory := &s.Memory.nextBoot
	change, due := s.relock()
	if !due {
		change, due = s.unstage(mode)
	}
	if recorded := s.Memory.units.Changes; !due && !reflect.DeepEqual(recorded, recorded.During(s.facts.BootID)) {
		change, due = ChangeNextBoot{Kind: ForgetEarlierBoots}, true
	}
	switch {
	case !due && memory.fault != nil:
		memory.fault = nil
		return s.write(s.describeHost(), nil)
	case !due || memory.fault != nil && !s.reached(memory.retryAt):
		return nil
	}
	return change
}

// relock locks a deployment again that was unlocked for a reboot, once the accept of that reboot has been withdrawn.
// While the accept stands the host may be going down, and a lock would discard the update.
func (s *step) relock() (change ChangeNextBoot, due bool) {
	unlocked := s.Memory.units.Unlocked
	if unlocked.BootID != s.facts.BootID || s.stored.MayBeGoingDown() || s.Memory.updaters.current().Ostree == nil {
		return change, false
	}
	if next := s.nextDeployment(); next.ID == unlocked.Deployment && next.Staged {
		change.Deployment = next.ID
	}
	change.Kind = Relock
	return change, true
}

// unstage takes the version that rota/unstage names out of the next boot, and later lets the updater fetch again.
// That annotation is only compared with what the host has staged, so it never reaches a command.
func (s *step) unstage(mode protocol.Mode) (change ChangeNextBoot, due bool) {
	source := s.stored.Source(func(source protocol.Source) bool { return source.Has(protocol.CanUnstage) })
	if source == nil || s.mayBeInTurn() || s.Memory.units.Fault != nil || s.Memory.units.RecordFault != nil {
		return change, false
	}
	var blocked protocol.Version
	if mode.TakesTurns() {
		blocked = protocol.Version(s.node.Annotations[protocol.KeyUnstage])
	}
	switch unstaged := s.unstaged(); {
	case source.Staged && source.Target != "" && source.Target == blocked:
		change = ChangeNextBoot{Kind: UnstagePartition, Unstaged: host.Unstaged{BootID: s.facts.BootID, Version: source.Target, At: s.now.UTC().Truncate(time.Second)}}
		if !s.hasEngine() {
			change.Kind, change.Deployment = UnstageDeployment, s.nextDeployment().ID
		}
		return change, source.CannotUnstage == "" && s.stored.Installing() == nil && s.Memory.updaters.fault == nil
	case unstaged.Version == "":
		return change, false
	case source.Unstaged == "": // the updater has moved on, as when a person has reset it
		return ChangeNextBoot{Kind: ForgetUnstaged}, true
	case mode == protocol.ModeFrozen, mode == protocol.ModeRestore && s.Memory.units.Masked.Has(protocol.Locksmithd):
		return change, false
	case unstaged.Version == blocked && !unstaged.At.After(s.now) && !s.reached(unstaged.At.Add(refetchInterval)):
		return change, false
	}
	return s.refetch(*source), true
}

// refetch returns the change that has an updater look for updates again. Those that a timer starts do so unasked.
func (s *step) refetch(source protocol.Source) ChangeNextBoot {
	switch {
	case source.Name == updater.EngineName && source.Off == "":
		return ChangeNextBoot{Kind: ResetEngine, RemoveSentinel: s.facts.Sentinel.Exists && source.OwnSentinel == s.facts.Sentinel.Modified.UnixNano()}
	case s.Memory.units.Others.Running(host.ZincatiService):
		return ChangeNextBoot{Kind: RestartZincati}
	}
	return ChangeNextBoot{Kind: ForgetUnstaged}
}
