package lab_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

func TestHostThatWouldRefuseIsNeverCordonedAndTamperingIsRecorded(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	uid := s.Object(node).UID
	awaitWarning := func(reason string) {
		t.Helper()
		s.Await(func() error {
			events, err := s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{
				FieldSelector: fmt.Sprintf("type=Warning,reason=%s,involvedObject.uid=%s", reason, uid),
			})
			if err == nil && len(events.Items) != 1 {
				return fmt.Errorf("%d Events with the reason %s", len(events.Items), reason)
			}
			return err
		})
	}
	s.AwaitReason(node, protocol.UpToDate)

	s.Must(node.Host.StartUnit(standin.Locksmithd))
	awaitWarning("Remasked")
	assert.Equal(t, "locksmithd", node.Host.Unit(standin.Locksmithd), standin.UnitState{Masked: true})

	node.Host.SetFaults(standin.Faults{CannotReboot: true})
	s.Stage(node)
	s.AwaitReason(node, protocol.HostError, "CanReboot")
	s.ExpectNoReboot()

	s.Must(node.Boot(t.Context()))
	awaitWarning("UnplannedReboot")
	s.ExpectNeverCordoned(node)
	assert.Equal(t, "calls to logind", node.Host.RebootCalls(), 0)
}
