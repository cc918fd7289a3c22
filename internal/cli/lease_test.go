package cli_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func (i install) createRebootLease(roll protocol.Roll) {
	_, err := i.Client.CoordinationV1().Leases(i.Namespace).Create(i.t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.RebootLease, Annotations: pairs{protocol.KeyRoll: roll.Encode()}},
	}, metav1.CreateOptions{})
	assert.NoError(i.t, err)
}

func (i install) assertOnLease(key, want string) {
	i.t.Helper()
	lease, err := i.Client.CoordinationV1().Leases(i.Namespace).Get(i.t.Context(), protocol.RebootLease, metav1.GetOptions{})
	assert.NoError(i.t, err)
	if got, set := lease.Annotations[key]; got != want || set != (want != "") {
		i.t.Errorf("%s is %q, want %q", key, got, want)
	}
}

func TestBlockAndUnblock(t *testing.T) {
	i := newInstall(t)
	i.rota("block", "1.2.3").fails("there is no Lease")
	i.createRebootLease(protocol.Roll{})
	for _, bad := range []string{"", "1.0,2.0", "flatcar/", "a/b/1", "4593.*"} {
		i.rota("block", bad).fails("name one version")
	}
	i.rota("block", "Flatcar/1.2.3").prints("Blocked flatcar/1.2.3.", "check the spelling")
	i.rota("block", "flatcar/1.2.3").prints("already blocked")
	i.rota("block", "ubuntu/1.2.3").prints("Blocked")
	i.rota("block", "2.0.0").prints("Blocked")
	i.rota("unblock", "flatcar/2.0.0").fails("blocked for every OS")
	i.assertOnLease(protocol.KeyBlocked, "flatcar/1.2.3, ubuntu/1.2.3, 2.0.0")
	i.rota("unblock", "1.2.3").prints("Unblocked 1.2.3.", "Still blocked: 2.0.0\n")
	i.rota("unblock", "1.2.3").prints("is not blocked")
	i.rota("unblock", "2.0.0").prints("Unblocked")
	i.assertOnLease(protocol.KeyBlocked, "")

	var racing sync.WaitGroup
	for n := range 4 {
		racing.Go(func() { i.rota("block", fmt.Sprint("3.0.", n)).prints("Blocked") })
	}
	racing.Wait()
	i.rota("unblock", "9").prints("3.0.0", "3.0.1", "3.0.2", "3.0.3")
	i.rota("approve").fails("no checkpoint awaits approval")
	i.assertOnLease(protocol.KeyApprove, "")
}

func TestBlockTakesARangeAndAReason(t *testing.T) {
	i := newInstall(t)
	i.createRebootLease(protocol.Roll{})
	i.rota("block", "=>4600").fails("is not VERSION or OS/VERSION")
	i.rota("block", ">= flatcar/4600", "--reason", "new kernel").prints("Blocked flatcar/>=4600 (new kernel).", "unblock 'flatcar/>=4600'")
	i.rota("block", "4593.2.5", "--reason", "storage").prints("Blocked 4593.2.5 (storage).")
	i.rota("block", "4593.2.5").prints("already blocked (storage)")
	// The first release reads this key, and knows no ranges.
	i.assertOnLease(protocol.KeyBlocked, "4593.2.5")
	i.rota("unblock", "4601.0.0").fails("is in the blocked range flatcar/>=4600")
	i.rota("unblock", ">=4600").prints("Unblocked", "Still blocked: 4593.2.5")
	i.rota("unblock", "4593.2.5").prints("Unblocked")
	i.assertOnLease(protocol.KeyBlocks, "")
}

func TestASecondPauseKeepsTheFirstReason(t *testing.T) {
	i := newInstall(t)
	i.createRebootLease(protocol.Roll{})
	i.rota("pause", "--reason", "incident 7").prints("Paused (incident 7).")
	i.rota("pause", "--reason", "upgrade").prints("already paused (incident 7); both reasons are kept")
	i.rota("pause", "--reason", "upgrade").prints("Already paused (incident 7; also: upgrade)")
	i.rota("resume", "--only", "lunch").fails("not among the reasons")
	i.rota("resume", "--only", "upgrade").prints("still paused (incident 7)")
	i.assertOnLease(protocol.KeyPaused, "incident 7")
	i.rota("resume", "--only", "incident 7").prints("Lifted the pause (incident 7)")
	i.assertOnLease(protocol.KeyPaused, "")
}

func TestPauseNamesTheRepairsThatItBacksOut(t *testing.T) {
	i := newInstall(t)
	handedOver := &protocol.Maintenance{Since: time.Now()}
	var slots protocol.Slots
	for _, repair := range []struct {
		node string
		turn protocol.Turn
	}{
		{"admitted", protocol.Turn{ID: "earlier", Phase: protocol.Done, Maintenance: handedOver}},
		{"draining", protocol.Turn{ID: "draining", Phase: protocol.Draining, Maintenance: &protocol.Maintenance{}}},
		{"drained", protocol.Turn{ID: "drained", Phase: protocol.Draining, Maintenance: handedOver}},
	} {
		i.addNode(repair.node, managed, pairs{protocol.KeyTurn: repair.turn.Encode()})
		slots = append(slots, protocol.Slot{Turn: protocol.TurnID(repair.node), Node: repair.node, UID: repair.node, Role: protocol.Worker, Maintenance: true})
	}
	_, err := i.Client.CoordinationV1().Leases(i.Namespace).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.RebootLease, Annotations: pairs{protocol.KeySlots: slots.Encode()}},
	}, metav1.CreateOptions{})
	assert.NoError(t, err)
	i.rota("pause").prints("Paused.\nRepairs being backed out: admitted, draining. Each starts again after the pause.\nNo turn starts")
}

func TestApprove(t *testing.T) {
	i := newInstall(t)
	i.createRebootLease(protocol.Roll{Checkpoint: &protocol.Checkpoint{Name: "first-node", After: "a"}})
	i.rota("approve").prints("Approved checkpoint first-node, after a.")
	i.rota("approve").prints("Already approved")
	i.assertOnLease(protocol.KeyApprove, "first-node")
}

func TestStatusShowsBlocksCheckpointAndDrift(t *testing.T) {
	i := newInstall(t)
	i.publish(protocol.Status{
		Blocked:    protocol.Versions{{OS: "flatcar", Version: "3.0.0"}, {Version: hostile}},
		Checkpoint: &protocol.Checkpoint{Name: "every-node", After: hostile},
		Nodes:      []protocol.NodeStatus{{Name: "a", Version: "1.0.0", Behind: "2.0.0", OS: hostile}},
	}.Encode())
	i.rota("status").prints("Blocked versions: flatcar/3.0.0, ", "Awaiting approval: checkpoint every-node", "1.0.0 (behind 2.0.0)")
	i.rota("status", "-o", "json").prints(`"behind": "2.0.0"`)
}

func TestUnblockNamesABlockThatLeavesTheFlavourOut(t *testing.T) {
	i := newInstall(t)
	i.createRebootLease(protocol.Roll{})
	i.rota("block", "ubuntu/6.8.0-102").prints("Blocked")
	for _, typed := range []string{"6.8.0-102-generic", "ubuntu/6.8.0-102-generic"} {
		i.rota("unblock", typed).fails("every flavour", "unblock ubuntu/6.8.0-102")
	}
	i.rota("unblock", "6.8.0-102").prints("Unblocked")
}
