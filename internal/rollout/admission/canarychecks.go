package admission

// The checks in this file are about what other nodes have shown of the update that a reboot would bring.

import (
	"github.com/rota/rota/internal/protocol"
)

// updateIsSuspect holds every node that could take a suspect update, except the one that failed, for which a reboot may be the repair.
func (c *Checker) updateIsSuspect(s Subject) *protocol.Condition {
	for _, suspect := range c.ledger.Suspects {
		target := s.Target()
		mayTakeIt := target == suspect.Release || target.Same(suspect.Release) || target.OS == suspect.OS && s.Report != nil && s.Report.TargetUnknown()
		if mayTakeIt && s.Name != suspect.Evidence.Node {
			return new(c.DescribeSuspect(suspect))
		}
	}
	return nil
}

// DescribeSuspect is the condition of a node that a suspect update holds back.
func (c *Checker) DescribeSuspect(suspect protocol.Suspect) protocol.Condition {
	what, block := "The last reboots of "+suspect.OS+" hosts are", ""
	if suspect.Version != "" {
		what, block = "Version "+string(suspect.Version)+" is", "; if the version is at fault, run `kubectl rota block "+suspect.String()+"`"
	}
	next := "Find out why"
	if !suspect.Until.IsZero() {
		next = "Rota looks again at " + c.Time(suspect.Until)
	}
	return protocol.NewCondition(protocol.VersionSuspect, "%s suspect, because %s. %s. To go on regardless, run `kubectl rota release %s`%s.",
		what, suspect.Evidence, next, suspect.Evidence.Node, block).EndingAt(suspect.Until)
}

// awaitsCanaryGroup applies canary.group.
func (c *Checker) awaitsCanaryGroup(s Subject) *protocol.Condition {
	awaits, begun := c.ledger.AwaitsCanaryGroup(s.Node)
	group := protocol.Clean(c.Policy.Canary.Group)
	switch {
	case !awaits:
		return nil
	case s.Target().Version == "":
		return fails(protocol.Soaking, "The host cannot name the version that it has staged, so it is not known whether group %s has proven it (canary.group); "+
			"unstage it as the runbook says, and the host fetches it again.", group)
	case begun == nil:
		return fails(protocol.Soaking, "No node of group %s has taken version %s yet (canary.group); if that lasts, check that its selector matches a node, why that waits, and whether it is offered that version.", group, s.Target().Version)
	case begun.SoakingSince.IsZero():
		return fails(protocol.Soaking, "Version %s is on %s, of group %s (canary.group), where no ordinary pod has been ready yet; the next turn in that group hands one over.", begun.Version, begun.Node, group)
	}
	return c.soaksUntil(begun)
}

// isSoaking applies canary.soakTime. It also backs out the node that has handed the first pod over, so that none stays cordoned for the soak.
func (c *Checker) isSoaking(s Subject) *protocol.Condition {
	proof := c.ledger.SoakOf(s.Node)
	if proof == nil {
		return nil
	}
	return c.soaksUntil(proof)
}

func (c *Checker) soaksUntil(proof *protocol.Proof) *protocol.Condition {
	until := c.ledger.EndOfSoak(*proof)
	return new(protocol.NewCondition(protocol.Soaking, "The update must run on %s until %s (canary.soakTime) before this node takes it.", proof.Node, c.Time(until)).EndingAt(until))
}
