package history_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
)

func TestOptionsThatAreSetByHandAreRecorded(t *testing.T) {
	type keys = map[string]string
	node := func(annotations keys) *cluster.Node {
		return &cluster.Node{Name: "a", Labels: keys{protocol.KeyManaged: "true"}, Annotations: annotations}
	}
	for _, c := range []struct {
		before, after keys
		want          string
	}{
		{nil, keys{protocol.KeyUrgent: "true"}, "[request (for the node's next turn) urgent]"},
		{nil, keys{protocol.KeyRequest: "CVE", protocol.KeyUrgent: "true", protocol.KeySkipDrain: "true"}, "[request (CVE) urgent, skip-drain]"},
		{nil, keys{protocol.KeyUrgent: "false"}, "[]"},
		{keys{protocol.KeyUrgent: "true"}, nil, "[]"},
	} {
		var got []string
		for _, action := range history.NodeActions(node(c.before), node(c.after), time.Now()) {
			got = append(got, fmt.Sprintf("%s (%s) %s", action.Action, action.Reason, action.Options))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("from %v to %v: got %v, want %s", c.before, c.after, got, c.want)
		}
	}
}
