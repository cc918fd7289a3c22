package optout

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// holdMarker is the value of rota/hold that an opt-out sets first and removes last, so
// that a label put back at any moment cannot lead to a turn. It is stored on Nodes, and a
// later run or release recognises its own hold by it, so it must never be reworded.
const holdMarker = "kubectl rota opt-out is under way"

// OwnsHold reports whether the node's hold was set by an opt-out, and not by a person.
func OwnsHold(node *cluster.Node) bool {
	return node.UserAnnotation(protocol.KeyHold).Text == holdMarker
}

// withHold returns a copy of edit that is held. It keeps the hold that node already has, if any.
func withHold(edit, node *cluster.Node) *cluster.Node {
	after, value := edit.Edit(), holdMarker
	if hold := node.UserAnnotation(protocol.KeyHold); hold.Set {
		value = hold.Text
	}
	setHold(after, value)
	return after
}

func setHold(node *cluster.Node, value string) {
	node.RemoveKey(protocol.KeyHold) // A person may have set it as a label.
	node.Annotations[protocol.KeyHold] = value
}
