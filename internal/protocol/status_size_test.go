package protocol_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func TestAStatusOfManyLongMessagesStillFitsInAConfigMap(t *testing.T) {
	status := protocol.Status{Nodes: []protocol.NodeStatus{{Name: "busy", Phase: protocol.Rebooting, Reason: protocol.InProgress, Message: "Waiting for the host."}}}
	for i := range 5000 {
		var reason strings.Builder
		for range 15 {
			reason.WriteString(rand.Text())
		}
		status.Nodes = append(status.Nodes, protocol.NodeStatus{Name: fmt.Sprint("node-", i), Phase: protocol.Idle, Reason: protocol.Held, Message: reason.String()})
	}
	original := status.Nodes[1].Message

	packed := status.Encode()

	if len(packed) > 1<<20 {
		t.Fatalf("the status takes %d bytes", len(packed))
	}
	read, err := protocol.DecodeStatus(packed)
	assert.NoError(t, err)
	assert.Equal(t, "the node in a turn", read.Nodes[0], status.Nodes[0])
	assert.Equal(t, "the last node's reason", read.Nodes[5000].Reason, protocol.Held)
	assert.Equal(t, "its message says why it is left out", strings.Contains(read.Nodes[5000].Message, "too large"), true)
	assert.Equal(t, "the caller's message", status.Nodes[1].Message, original)
}
