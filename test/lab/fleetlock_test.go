package lab_test

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

var fleetLockAddress = regexp.MustCompile(`address=(\S+) flag=fleetlock-listen`)

func TestFleetLockGrantsNothingAndStatusNamesAnUnmanagedHostThatAsks(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 1, Unmanaged: 1})
	managed, unmanaged := s.Nodes[0], s.Nodes[1]
	s.Terminate(s.Coordinators[0])
	coordinator, err := s.StartCoordinator(t.Context(), "--fleetlock-listen=127.0.0.1:0")
	s.Must(err)
	var address string
	s.Await(func() error {
		lines, err := coordinator.LogLines()
		if match := fleetLockAddress.FindStringSubmatch(strings.Join(lines, "\n")); match != nil {
			address = match[1]
			return nil
		}
		return errors.Join(errors.New("the coordinator does not listen yet"), err)
	})
	ask := func(path string, node *lab.Node) int {
		body := `{"client_params":{"id":"` + s.Object(node).Status.NodeInfo.MachineID + `","group":"default"}}`
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+path, strings.NewReader(body))
		s.Must(err)
		request.Header.Set("fleet-lock-protocol", "true")
		response, err := http.DefaultClient.Do(request)
		s.Must(err)
		s.Must(response.Body.Close())
		return response.StatusCode
	}
	for _, node := range s.Nodes {
		assert.Equal(t, "steady-state", ask("/v1/steady-state", node), http.StatusOK)
		assert.Equal(t, "pre-reboot", ask("/v1/pre-reboot", node), http.StatusLocked)
	}

	s.Annotate(managed, "example.com/wake", "now") // which spares the wait for the leader's heartbeat
	s.AwaitReason(unmanaged, protocol.NotManaged, "FleetLock", "opt-in "+unmanaged.Name)
	s.AwaitReason(managed, protocol.UpToDate)
	s.ExpectNoReboot()
}
