package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
)

// Taint is one of Rota's own.
type Taint struct {
	key    string
	effect corev1.TaintEffect
}

// Rota's taints. Pending steers pods away from a node that is still to go, and Waiting keeps new ones off a node whose pods are left to finish.
var (
	Pending = Taint{protocol.KeyPending, corev1.TaintEffectPreferNoSchedule}
	Waiting = Taint{protocol.KeyWaiting, corev1.TaintEffectNoSchedule}
)

func (t Taint) is(taint corev1.Taint) bool { return taint.Key == t.key }

// HasTaint reports whether the node carries a taint.
func (n *Node) HasTaint(taint Taint) bool { return slices.ContainsFunc(n.Taints, taint.is) }

// SetTaint adds or removes a taint. Call it only on a copy from Edit.
func (n *Node) SetTaint(taint Taint, set bool) {
	if !set {
		n.Taints = slices.DeleteFunc(n.Taints, taint.is)
	} else if !n.HasTaint(taint) {
		n.Taints = append(n.Taints, corev1.Taint{Key: taint.key, Effect: taint.effect})
	}
}

// WaitingSince is when the node's pods first put the end of this boot off. It is zero if they have not.
func (n *Node) WaitingSince() time.Time {
	if stored, set := n.Annotations[protocol.KeyWaiting]; set {
		if waiting, err := protocol.DecodeWaiting(stored); err == nil && waiting.BootID == n.BootID {
			return waiting.Since
		}
	}
	return time.Time{}
}

// StartWaiting records that time, unless it is recorded already. Call it only on a copy from Edit.
func (n *Node) StartWaiting(now time.Time) {
	if n.WaitingSince().IsZero() {
		n.Annotations[protocol.KeyWaiting] = protocol.Waiting{Since: now, BootID: n.BootID}.Encode()
	}
}
