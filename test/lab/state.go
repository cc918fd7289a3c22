package lab

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/rota/rota/internal/protocol"
)

// SetPolicy replaces config.yaml, creating its ConfigMap if need be.
func (cp *ControlPlane) SetPolicy(ctx context.Context, policy string) error {
	config := corev1ac.ConfigMap(protocol.ConfigMapName, protocol.DefaultNamespace).
		WithData(map[string]string{protocol.ConfigKey: policy})
	_, err := cp.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).
		Apply(ctx, config, labManager.options())
	return err
}

// Status is what the coordinator last published.
func (cp *ControlPlane) Status(ctx context.Context) (protocol.Status, error) {
	published, err := cp.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).
		Get(ctx, protocol.StatusMapName, metav1.GetOptions{})
	if err != nil {
		return protocol.Status{}, err
	}
	return protocol.DecodeStatus(published.BinaryData[protocol.StatusKey])
}

// NodeStatus is one node's line of Status.
func (cp *ControlPlane) NodeStatus(ctx context.Context, node string) (protocol.NodeStatus, error) {
	status, err := cp.Status(ctx)
	if err != nil {
		return protocol.NodeStatus{}, err
	}
	i := slices.IndexFunc(status.Nodes, func(n protocol.NodeStatus) bool { return n.Name == node })
	if i < 0 {
		return protocol.NodeStatus{}, fmt.Errorf("status does not list %s", node)
	}
	return status.Nodes[i], nil
}

// CheckReason returns nil if status gives this reason for the node.
func (cp *ControlPlane) CheckReason(ctx context.Context, node string, want protocol.Reason) error {
	got, err := cp.NodeStatus(ctx, node)
	if err == nil && got.Reason != want {
		return fmt.Errorf("%s is %s (%s), want %s", node, got.Reason, got.Message, want)
	}
	return err
}

// Turn is the record on a node of its current or last turn.
func (cp *ControlPlane) Turn(ctx context.Context, node string) (protocol.Turn, error) {
	object, err := cp.Client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		return protocol.Turn{}, err
	}
	record, ok := object.Annotations[protocol.KeyTurn]
	if !ok {
		return protocol.Turn{}, fmt.Errorf("%s has had no turn", node)
	}
	return protocol.DecodeTurn(record)
}

// Slots are the holders of the reboot Lease.
func (cp *ControlPlane) Slots(ctx context.Context) (protocol.Slots, error) {
	lease, err := cp.Client.CoordinationV1().Leases(protocol.DefaultNamespace).
		Get(ctx, protocol.RebootLease, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return protocol.DecodeSlots(lease.Annotations[protocol.KeySlots])
}

// CheckOutcome returns nil if the node's last turn ended in this way and its slot is free.
func (cp *ControlPlane) CheckOutcome(ctx context.Context, node string, want protocol.Outcome) error {
	turn, err := cp.Turn(ctx, node)
	if err != nil {
		return err
	}
	if turn.Phase != protocol.Done || turn.Outcome != want {
		return fmt.Errorf("the turn of %s is in %s with outcome %q, want Done with %s", node, turn.Phase, turn.Outcome, want)
	}
	slots, err := cp.Slots(ctx)
	if slices.ContainsFunc(slots, func(s protocol.Slot) bool { return s.Turn == turn.ID }) {
		return fmt.Errorf("%s still holds its slot", node)
	}
	return err
}
