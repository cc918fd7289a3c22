package cli

import (
	"testing"
	"time"

	"github.com/rota/rota/internal/cli/optout"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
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
