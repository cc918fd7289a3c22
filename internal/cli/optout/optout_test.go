package optout

import (
	"reflect"
	"testing"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// These tests cover moments at which a script against a live cluster cannot stop.

func restoredNode() *cluster.Node {
	return &cluster.Node{
		Name: "a", BootID: "boot", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeRestore)},
		Report: &protocol.Report{BootID: "boot", Mode: protocol.ModeRestore},
		Turn:   &protocol.Turn{ID: "t", Phase: protocol.Done},
	}
}

func TestOptOutKeepsARecordWhoseSlotIsNotYetFree(t *testing.T) {
	step := State{}.Step(restoredNode(), &cluster.Lease{Slots: protocol.Slots{{Turn: "t", Node: "a"}}}, time.Now())
	if step.Outcome != Waiting || step.Wait.kind != waitTurn || step.After.Turn == nil {
		t.Errorf("waits for %q, with the record %v", step.Wait, step.After.Turn)
	}
}

func TestOptOutHoldsANodeUntilItsLabelHasStayedAway(t *testing.T) {
	now, lease := time.Now(), &cluster.Lease{}
	erased := State{}.Step(restoredNode(), lease, now)
	if node := erased.After; len(node.Labels) > 0 || node.Report != nil || node.Turn != nil || !node.UserAnnotation(protocol.KeyHold).Set {
		t.Fatalf("want nothing but a hold, got %+v", node)
	}
	if early := erased.Next.Step(erased.After, lease, now.Add(labelGracePeriod/2)); early.Outcome != Erased || !reflect.DeepEqual(erased.After, early.After) {
		t.Errorf("ended early: %+v", early)
	}
	if last := erased.Next.Step(erased.After, lease, now.Add(labelGracePeriod)); last.Outcome != Done || len(last.After.Annotations) > 0 {
		t.Errorf("did not end cleanly: %+v", last)
	}

	relabelled := erased.After.Edit()
	relabelled.Labels[protocol.KeyManaged] = string(protocol.ModeManaged)
	back := erased.Next.Step(relabelled, lease, now.Add(labelGracePeriod))
	if hold := back.After.UserAnnotation(protocol.KeyHold); back.Outcome != LabelPutBack || !hold.Set || OwnsHold(back.After) {
		t.Errorf("the outcome is %d, with the hold %+v", back.Outcome, hold)
	}
}

func TestTheGracePeriodStartsAtTheWrite(t *testing.T) {
	read, lease := time.Now(), &cluster.Lease{}
	erased := State{}.Step(restoredNode(), lease, read)
	written := read.Add(time.Minute)
	if step := (State{}).Advance(erased, written).Step(erased.After, lease, written.Add(time.Second)); step.Outcome != Erased {
		t.Errorf("ended early: %+v", step)
	}
}
