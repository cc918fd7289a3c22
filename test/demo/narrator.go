package main

import (
	"fmt"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// narrator prints a line whenever a node's phase or reason changes.
type narrator struct {
	began time.Time
	told  map[string]string
}

func newNarrator(began time.Time) *narrator {
	return &narrator{began: began, told: map[string]string{}}
}

func (n *narrator) tell(status protocol.Status) {
	for _, node := range status.Nodes {
		state := string(node.Reason)
		if node.Reason == protocol.InProgress {
			state = string(node.Phase)
		}
		last, known := n.told[node.Name]
		n.told[node.Name] = state
		if state != last && (known || node.Reason != protocol.UpToDate) {
			fmt.Printf("%5.1fs  %s  %-16s  %s\n", time.Since(n.began).Seconds(), node.Name, state, node.Message)
		}
	}
}
