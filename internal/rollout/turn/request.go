package turn

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// removeServedRequest removes from an edit the request that the reboot has answered. A request
// that has changed since the grant stays, as does one with rota/min-version, which ServeRequests removes.
func removeServedRequest(after *cluster.Node) {
	served, request := after.Turn.Request, after.UserAnnotation(protocol.KeyRequest)
	if _, forVersion := after.MinVersion(); served != nil && request.Set && request.Text == *served && !forVersion {
		after.RemoveKey(protocol.KeyRequest)
	}
	after.Turn.Request = nil
}

// ServeRequests removes each request whose rota/min-version the node now runs, whether or not a turn brought that about.
func ServeRequests(nodes []*cluster.Node, turns Result) (writes []action.Action) {
	for _, node := range nodes {
		mode, _ := node.Mode()
		// With no Lease to read, only the record shows a turn that still needs its annotations.
		idle := node.TurnErr == nil && (node.Turn == nil || node.Turn.Phase == protocol.Done)
		if !mode.TakesTurns() || !idle || !node.UserAnnotation(protocol.KeyRequest).Set || node.Requested() || turns.InTurn(node) {
			continue
		}
		after := node.Edit()
		after.RemoveKey(protocol.KeyRequest)
		after.RemoveKey(protocol.KeyMinVersion)
		after.ClearOneShotAnnotations()
		writes = append(writes, action.WriteNode{Step: action.Serve, Before: node, After: after})
	}
	return writes
}
