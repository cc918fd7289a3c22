package labtest

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

// Stage has each host install lab.NextVersion.
func (s *Story) Stage(nodes ...*lab.Node) {
	s.t.Helper()
	for _, node := range nodes {
		s.Must(node.Host.Stage(lab.NextVersion))
	}
}

// BlockDrains puts a pod on every node under a budget that allows no eviction,
// which keeps a turn in Draining until unblock is called.
func (s *Story) BlockDrains() (unblock func()) {
	s.t.Helper()
	return s.DeployStubborn(workload.App{Name: "stubborn", Replicas: int32(len(s.Nodes))})
}

// Run runs `kubectl rota`, which must succeed, and returns what it printed.
func (s *Story) Run(args ...string) string {
	s.t.Helper()
	out, err := s.Rota(s.Context(), args...)
	s.Must(err)
	return out
}

// Object reads the node from the API.
func (s *Story) Object(node *lab.Node) *corev1.Node {
	s.t.Helper()
	object, err := s.Client.CoreV1().Nodes().Get(s.Context(), node.Name, metav1.GetOptions{})
	s.Must(err)
	return object
}

// Annotate sets an annotation of the node, or with an empty value removes it.
func (s *Story) Annotate(node *lab.Node, key, value string) {
	s.t.Helper()
	s.patchNode(node, s.annotation(key, value))
}

// AnnotateLease is Annotate for the reboot Lease.
func (s *Story) AnnotateLease(key, value string) {
	s.t.Helper()
	_, err := s.Client.CoordinationV1().Leases(protocol.DefaultNamespace).
		Patch(s.Context(), protocol.RebootLease, types.MergePatchType, s.annotation(key, value), metav1.PatchOptions{})
	s.Must(err)
}

// Cordon cordons the node, as a person would.
func (s *Story) Cordon(node *lab.Node) {
	s.t.Helper()
	s.patchNode(node, []byte(`{"spec":{"unschedulable":true}}`))
}

// Terminate sends SIGTERM, and expects a clean exit.
func (s *Story) Terminate(process *lab.Process) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	s.Must(process.Terminate(ctx))
}

// CrashCoordinator kills the newest coordinator and starts another.
func (s *Story) CrashCoordinator() {
	s.t.Helper()
	s.Coordinators[len(s.Coordinators)-1].Kill()
	// Deleting the dead leader's Lease only saves the wait for it to expire.
	s.Must(s.Client.CoordinationV1().Leases(protocol.DefaultNamespace).DeleteCollection(s.Context(),
		metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=" + protocol.LeaderLease}))
	_, err := s.StartCoordinator(s.Context())
	s.Must(err)
}

func (s *Story) patchNode(node *lab.Node, patch []byte) {
	s.t.Helper()
	_, err := s.Client.CoreV1().Nodes().Patch(s.Context(), node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	s.Must(err)
}

func (s *Story) annotation(key, value string) []byte {
	s.t.Helper()
	annotations := map[string]*string{key: nil}
	if value != "" {
		annotations[key] = &value
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
	s.Must(err)
	return patch
}
