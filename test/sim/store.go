package sim

import (
	"maps"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

// A feed is one watch. Each lags on its own, so a coordinator sees changes out of order.
type feed int

const (
	nodeFeed feed = iota
	podFeed
	leaseFeed
	policyFeed
	feeds
)

// store is the API server, bar the Nodes and pods, which hang on what they describe.
type store struct {
	lease *cluster.Lease
	log   [feeds][]func(*view.Snapshot)
}

func (w *world) publish(to feed, change func(*view.Snapshot)) {
	w.log[to] = append(w.log[to], change)
}

func (w *world) resourceVersion() string { return strconv.Itoa(w.next()) }

// newer keeps a watch from undoing a live read, as the coordinator's own sinks do.
func newer(version, than string) bool {
	return len(version) > len(than) || len(version) == len(than) && version >= than
}

// editNode changes the machine's Node, if it has one.
func (m *machine) editNode(change func(*corev1.Node)) {
	if m.object == nil {
		return
	}
	object := *m.object
	object.Labels, object.Annotations = maps.Clone(object.Labels), maps.Clone(object.Annotations)
	change(&object)
	object.ResourceVersion = m.resourceVersion()
	node := cluster.NodeOf(&object)
	m.object, m.node = &object, node
	m.publish(nodeFeed, func(s *view.Snapshot) {
		if known := s.Node(node.Name); known == nil || newer(node.ResourceVersion, known.ResourceVersion) {
			s.Nodes.Put(node)
		}
	})
	m.agent.behind = true
	m.answerHook()
	m.soon(0, m.schedule)
}

func (m *machine) annotate(key, value string) {
	m.editNode(func(n *corev1.Node) { setKey(n.Annotations, key, value) })
}

func (m *machine) label(value protocol.Mode) {
	m.editNode(func(n *corev1.Node) { setKey(n.Labels, protocol.KeyManaged, string(value)) })
}

func (m *machine) cordon(cordoned bool) {
	m.editNode(func(n *corev1.Node) { n.Spec.Unschedulable = cordoned })
}

func setKey(values map[string]string, key, value string) {
	if values[key] = value; value == "" {
		delete(values, key)
	}
}

// putLease stores annotations, so that each write goes through the codecs.
func (w *world) putLease(annotations map[string]string) {
	lease := cluster.LeaseOf(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{ResourceVersion: w.resourceVersion(), Annotations: annotations}})
	w.lease = lease
	w.publish(leaseFeed, func(s *view.Snapshot) {
		if s.Lease == nil || newer(lease.ResourceVersion, s.Lease.ResourceVersion) {
			s.Lease = lease
		}
	})
}

func (w *world) annotateLease(key, value string) {
	if w.lease != nil {
		annotations := w.lease.Stored()
		setKey(annotations, key, value)
		w.putLease(annotations)
	}
}

// request reports whether a request takes effect, and whether its sender hears of that.
func (w *world) request(write bool) (lands, answered bool) {
	switch {
	case w.failedRequests > 0:
		w.failedRequests--
		return false, false
	case write && w.lostReplies > 0:
		w.lostReplies--
		return true, false
	}
	return true, true
}
