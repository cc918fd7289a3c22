package cli

import (
	"fmt"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// setUserAnnotation sets a key such as rota/hold as an annotation, and removes any label of that name.
func setUserAnnotation(node *cluster.Node, key, value string) {
	node.RemoveKey(key)
	node.Annotations[key] = value
}

// removeUserAnnotations removes keys, and returns those that had a value that counts as set.
func removeUserAnnotations(node *cluster.Node, keys ...string) (dropped []string) {
	for _, key := range keys {
		if node.UserAnnotation(key).Set {
			dropped = append(dropped, key)
		}
		node.RemoveKey(key)
	}
	return dropped
}

// holdClauses says that the node is held, if it is.
func holdClauses(node *cluster.Node) (clauses []string) {
	if hold := node.UserAnnotation(protocol.KeyHold); hold.Set {
		clauses = append(clauses, fmt.Sprintf("it is held%s and gets no turn; to lift the hold: kubectl rota unhold %s", protocol.Parenthesize(hold.Text), node.Name))
	}
	return clauses
}

// takesTurns reports whether the node is opted in, whether frozen or not.
func takesTurns(node *cluster.Node) bool { mode, _ := node.Mode(); return mode.TakesTurns() }

// getsTurn reports whether the node is opted in, and has a need or a request that calls for a turn.
func getsTurn(node *cluster.Node) bool { return takesTurns(node) && node.WantsTurn() }
