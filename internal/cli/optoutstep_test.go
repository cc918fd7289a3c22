package cli

import (
	"testing"
	"time"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// These are the moments that a script against a live lab cannot stop at.

func restoredNode() *state.Node {
	return &state.Node{
		Name: "a", BootID: "boot", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeRestore)},
		Report: &protocol.Report{BootID: "boot", Mode: protocol.ModeRestore},
		Turn:   &protocol.Turn{ID: "t", Phase: protocol.Done},
	}
}

func TestOptOutKeepsARecordWhoseSlotIsNotYetFree(t *testing.T) {
	step := departure{}.step(restoredNode(), &state.Lease{Slots: protocol.Slots{{Turn: "t", Node: "a"}}}, time.Now())
	if step.awaits != "its turn to end" || step.after.Turn == nil {
		t.Errorf("waits for %q, with the record %v", step.awaits, step.after.Turn)
	}
}

func TestOptOutHoldsANodeUntilItsLabelHasStayedAway(t *testing.T) {
	now, lease := time.Now(), &state.Lease{}
	erased := departure{}.step(restoredNode(), lease, now)
	if node := erased.after; len(node.Labels) > 0 || node.Report != nil || node.Turn != nil || !node.UserAnnotation(protocol.KeyHold).Set {
		t.Fatalf("want nothing but a hold, got %+v", node)
	}
	if early := erased.next.step(erased.after, lease, now.Add(labelWatch/2)); early.done != "" || differs(erased.after, early.after) {
		t.Errorf("ended early: %+v", early)
	}
	if last := erased.next.step(erased.after, lease, now.Add(labelWatch)); last.done == "" || len(last.after.Annotations) > 0 {
		t.Errorf("did not end cleanly: %+v", last)
	}

	relabelled := erased.after.Edit()
	relabelled.Labels[protocol.KeyManaged] = string(protocol.ModeManaged)
	back := erased.next.step(relabelled, lease, now.Add(labelWatch))
	if hold := back.after.UserAnnotation(protocol.KeyHold); !back.putBack || !hold.Set || hold.Text == optingOut {
		t.Errorf("put back is %t, with the hold %+v", back.putBack, hold)
	}
}

func TestAHoldOutlastsTheOptOutThatIsCalledOff(t *testing.T) {
	node := keepingHold(restoredNode(), restoredNode())
	hold(node, "")
	if optIn(node, protocol.ModeManaged); !node.UserAnnotation(protocol.KeyHold).Set {
		t.Error("opt-in lifted a person's hold")
	}
}
