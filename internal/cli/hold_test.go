package cli

import (
	"testing"
	"time"

	"github.com/rota/rota/internal/cli/optout"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func TestAHoldOutlastsTheOptOutThatIsCalledOff(t *testing.T) {
	managed := &cluster.Node{Name: "a", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeManaged)}}
	node := optout.State{}.Step(managed, &cluster.Lease{}, time.Now()).After
	if !optout.OwnsHold(node) {
		t.Fatal("the opt-out set no hold")
	}
	hold(node, protocol.Restriction{})
	if optIn(node, protocol.ModeManaged); !node.UserAnnotation(protocol.KeyHold).Set {
		t.Error("opt-in lifted a person's hold")
	}
}

func TestASecondHoldKeepsTheFirstReason(t *testing.T) {
	node := (&cluster.Node{Name: "a", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeManaged)}}).Edit()
	hold(node, protocol.Restriction{Reason: "restore"})
	assert.Equal(t, "second hold", hold(node, protocol.Restriction{Reason: "disk"}), []string{"held (disk), and was already held (restore); both reasons are kept"})
	assert.Equal(t, "lifting one", unhold(node, "disk"), []string{"still held (restore)"})
	hold(node, protocol.Restriction{Reason: "disk"})
	assert.Equal(t, "lifting all", unhold(node, ""), []string{"no longer held (restore; also: disk)"})
}

func TestATimeLimitBelongsToItsReason(t *testing.T) {
	node := (&cluster.Node{Name: "a", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeManaged)}}).Edit()
	noon := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	hold(node, protocol.Restriction{Reason: "backup", Until: noon})
	hold(node, protocol.Restriction{Reason: "backup", Until: noon.Add(time.Hour)})
	assert.Equal(t, "an extended hold", node.Annotations[protocol.KeyHold], "backup [until 2027-01-09T13:00:00Z]")
	hold(node, protocol.Restriction{})
	assert.Equal(t, "the end, with a hold that has none", node.Holds().End(), time.Time{})
	hold(node, protocol.Restriction{Until: noon})
	assert.Equal(t, "a time limit with no reason does not shorten it", node.Holds().End(), time.Time{})
	assert.Equal(t, "lifting the limited one", unhold(node, "backup"), []string{"still held (held with kubectl rota)"})
}

func TestARepairAndAHoldLeaveEachOtherAlone(t *testing.T) {
	node := (&cluster.Node{Name: "a", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeManaged)}}).Edit()
	if _, err := drain(node, "disk", true); err != nil {
		t.Fatal(err)
	}
	unhold(node, "")
	assert.Equal(t, "holds after unhold", node.Holds().String(), maintenanceHold)
	noon := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	hold(node, protocol.Restriction{Until: noon})
	hold(node, protocol.Restriction{Until: noon.Add(-time.Hour)})
	undrain(node)
	assert.Equal(t, "annotations after undrain", node.Annotations, map[string]string{protocol.KeyHold: "held with kubectl rota [until 2027-01-09T12:00:00Z]"})

	node.Annotations[protocol.KeyUrgent] = "true"
	if _, err := drain(node, "disk", true); err != nil {
		t.Fatal(err)
	}
	undrain(node)
	assert.Equal(t, "an earlier request is still urgent", node.Urgent(), true)
}

func TestADeletedNodeIsNotDrained(t *testing.T) {
	var state waitState
	awaitedNodes{"a": &cluster.Node{Name: "a"}}.checkLive(&state, nil, drained)
	assert.Equal(t, "pending", state.pending, []string{"a"})
}
