package rollout_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/view"
)

// largeCluster has 5,000 nodes of 30 pods each, the first of which are not Ready.
func largeCluster(need protocol.Need, notReady int) view.Snapshot {
	const nodes, pods = 5000, 150_000
	s := view.Snapshot{State: cluster.NewState(), Policy: policy.Default(), NextTurn: "t1"}
	s.Lease = new(cluster.Lease).Edit()
	for i := range nodes {
		s.Nodes.Put(&cluster.Node{
			Name: fmt.Sprintf("node-%04d", i), Ready: i >= notReady, BootID: "boot",
			Labels: map[string]string{protocol.KeyManaged: "true", corev1.LabelTopologyZone: fmt.Sprint(i % 3)},
			Report: &protocol.Report{BootID: "boot", OS: "flatcar", Version: "1.0.0", Staged: "2.0.0", Need: need},
		})
	}
	for i := range pods {
		owner := metav1.OwnerReference{Kind: "ReplicaSet", UID: types.UID(fmt.Sprint(i / 15)), Controller: new(true)}
		s.Pods.Put(cluster.PodOf(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), OwnerReferences: []metav1.OwnerReference{owner}},
			Spec:       corev1.PodSpec{NodeName: fmt.Sprintf("node-%04d", i%nodes)},
		}))
	}
	return s
}

func BenchmarkDecide(b *testing.B) {
	for _, c := range []struct {
		name     string
		need     protocol.Need
		notReady int
	}{{"idle", "", 0}, {"all queued", protocol.NeedUpdate, 0}, {"a zone down", protocol.NeedUpdate, 1500}} {
		b.Run(c.name, func(b *testing.B) {
			s := largeCluster(c.need, c.notReady)
			for b.Loop() {
				rollout.Decide(s, rollout.Memory{}, time.Now())
			}
		})
	}
}
