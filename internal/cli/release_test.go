package cli

import (
	"strings"
	"testing"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

func TestReleaseSaysThatACordonStaysOnlyIfItDoes(t *testing.T) {
	for name, c := range map[string]struct {
		phase   protocol.Phase
		boot    protocol.BootID
		machine string
		stays   bool
	}{
		"draining":           {protocol.Draining, "first", "m1", false},
		"going down":         {protocol.Rebooting, "first", "m1", true},
		"back, but not well": {protocol.Verifying, "second", "m1", true},
		"already uncordoned": {protocol.Settling, "second", "m1", false},
		"another machine":    {protocol.Verifying, "second", "m2", false},
	} {
		node := &cluster.Node{BootID: c.boot, MachineID: c.machine, Turn: &protocol.Turn{ID: "t", Phase: c.phase, BootID: "first"}}
		risks := strings.Join(openTurn{Slot: protocol.Slot{Turn: "t", MachineID: "m1"}, node: node}.risks(protocol.Roll{}, policy.MachineID), " ")
		if strings.Contains(risks, "stays") != c.stays {
			t.Errorf("%s: got %q", name, risks)
		}
	}
}
