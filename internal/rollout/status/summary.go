package status

import (
	"fmt"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// summarize gives the state of the whole cluster in one line.
func summarize(status protocol.Status) string {
	var active, down []string
	var waiting, behind, unknown, managed int
	var example *protocol.NodeStatus // the waiting node whose reason explains the most
	for i, node := range status.Nodes {
		if node.Reason != protocol.NotManaged {
			managed++
		}
		switch {
		case node.Phase != protocol.Idle && node.Reason == protocol.InProgress:
			active = append(active, fmt.Sprintf("%s is %s", node.Name, node.Phase))
		case node.Phase != protocol.Idle:
			active = append(active, fmt.Sprintf("%s is %s (%s)", node.Name, node.Phase, node.Reason))
		case node.WantsTurn:
			waiting++
			if example == nil || example.Reason == protocol.Queued || example.NeedsPerson && status.State == protocol.StateWaiting {
				example = &status.Nodes[i]
			}
		case node.Reason == protocol.NodeNotReady:
			down = append(down, node.Name)
		case node.Behind != "":
			behind++
		case node.Reason != protocol.UpToDate && node.Reason != protocol.NotManaged:
			unknown++
		}
	}
	switch {
	case len(status.Blockers) > 0:
		return status.Blockers[0].Message
	case len(active) > 0:
		return fmt.Sprintf("%s; %s waiting.", phrase.List(active), phrase.Count(waiting, "node"))
	case managed == 0:
		return "No node is managed; label one " + protocol.KeyManaged + "=true."
	case waiting > 0:
		return fmt.Sprintf("%s waiting for a turn, such as %s (%s).", phrase.Count(waiting, "node"), example.Name, example.Reason)
	case len(down) > 0:
		return fmt.Sprintf("Not Ready: %s. No node wants a turn.", phrase.List(down))
	case len(status.Suspects) > 0:
		return fmt.Sprintf("No node wants a turn, but %s.", status.Suspects[0].Evidence)
	case behind > 0:
		return fmt.Sprintf("No node wants a turn; %s of %d behind the newest version in use.", phrase.Count(behind, "node"), managed)
	case unknown > 0:
		return fmt.Sprintf("No node wants a turn; %s of %d not known to be up to date.", phrase.Count(unknown, "node"), managed)
	}
	return phrase.Count(managed, "node") + " up to date."
}

// summarizeUpdates adds to the summary, since nodes that all fail to update show no drift.
func summarizeUpdates(nodes []protocol.NodeStatus) (sentences string) {
	names := map[protocol.Reason][]string{}
	for _, node := range nodes {
		if obstacle, ok := node.NotUpdating(); ok {
			names[obstacle.Reason] = append(names[obstacle.Reason], node.Name)
		}
	}
	if failing := names[protocol.UpdatesFailing]; len(failing) > 0 {
		sentences += fmt.Sprintf(" Updates are failing on %s.", phrase.List(failing))
	}
	if without := names[protocol.NoUpdateSource]; len(without) > 0 {
		sentences += fmt.Sprintf(" No source of updates is known on %s.", phrase.List(without))
	}
	return sentences
}
