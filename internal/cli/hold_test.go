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
	hold(node, "")
	if optIn(node, protocol.ModeManaged); !node.UserAnnotation(protocol.KeyHold).Set {
		t.Error("opt-in lifted a person's hold")
	}
}

func TestASecondHoldKeepsTheFirstReason(t *testing.T) {
	node := (&cluster.Node{Name: "a", Labels: map[string]string{protocol.KeyManaged: string(protocol.ModeManaged)}}).Edit()
	hold(node, "restore")
	assert.Equal(t, "second hold", hold(node, "disk"), []string{"held (disk), and was already held (restore); both reasons are kept"})
	assert.Equal(t, "lifting one", unhold(node, "disk"), []string{"still held (restore)"})
	hold(node, "disk")
	assert.Equal(t, "lifting all", unhold(node, ""), []string{"no longer held (restore; also: disk)"})
}
