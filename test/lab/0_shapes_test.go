package lab_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

// The roll must end with no person and no failed turn, and each app that can keep serving must do so.
func TestClusterWithEveryShapeOfWorkloadRolls(t *testing.T) {
	s := startUnder(t, 4, "maxUnavailable: 2, drain.maxWait: 3s")
	editNode(s, s.Nodes[0], `{"metadata":{"labels":{"node-role.kubernetes.io/etcd":"true"}}}`)
	setPool(s, "db", s.Nodes[1], s.Nodes[2])
	attach(s, s.Nodes[3], "left-over")

	serving := []workload.App{
		s.Deploy(workload.App{Kind: workload.StatefulSet, Name: "ordered", Replicas: 3, MinAvailable: 2, WarmUpSeconds: 1}),
		s.Deploy(workload.App{Name: "pooled", Replicas: 2, MinAvailable: 1, Adjust: apartInPool}),
		s.Deploy(workload.App{Name: "large", Replicas: 4, Adjust: requestCPUs("3")}),
		s.Deploy(workload.App{Name: "gathered", Replicas: 3, WarmUpSeconds: 2, Prefers: []string{s.Nodes[1].Name}}),
		s.Deploy(workload.App{Name: "stuck", Replicas: 2}),
		s.Deploy(workload.App{Name: "scaled", Replicas: 2}),
		runBrokers(t, s, 3),
	}
	stuck, scaled := serving[4], serving[5]
	s.Must(stuck.Patch(t.Context(), s.Client, fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:"true"}}}}}`, lab.AnnotationUnready)))
	allowOne(s, s.Namespace, "large", "large")
	// These three lose their service for a moment, by their own spec or once drain.maxWait has passed.
	local := deployOnLocalVolume(s, s.Nodes[3])
	pair := s.Deploy(workload.App{Name: "pair", Replicas: 2, Adjust: together})
	degraded := launch(s, workload.App{Name: "degraded", Replicas: 2, Adjust: func(pod *corev1.PodTemplateSpec) {
		pinTo(s.Nodes[0])(pod)
		apart(pod)
	}})
	awaitReady(s, degraded, 1, 2)
	launch(s, workload.App{Name: "crashing", Replicas: 2, Adjust: annotatePods(lab.AnnotationCrashing, lab.AnnotationUnready)})
	launch(s, workload.App{Name: "pending", Replicas: 1, Adjust: requestCPUs("64")})
	runShipper(t, s, local)

	s.Stage(s.Nodes...)
	for i, replicas := range []int{5, 3, 2} {
		awaitReboots(s, i+1)
		scale(s, scaled, replicas)
	}
	for _, node := range s.Nodes {
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
	}

	seen := s.History()
	assert.NoError(t, seen.CheckServing(serving...))
	assert.NoError(t, seen.CheckEnded())
	s.ExpectRebooted(s.Nodes...)
	awaitReady(s, local, 2, 2)
	awaitReady(s, pair, 2, 2)
	awaitReady(s, degraded, 1, 2)
}

// keepDoing plays a controller until the test ends. A round that fails is made up for by the next.
func keepDoing(t *testing.T, round func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(t.Context(), round, 200*time.Millisecond) })
	t.Cleanup(running.Wait)
}

// runBrokers plays an operator that owns its pods directly.
func runBrokers(t *testing.T, s *labtest.Story, replicas int32) workload.App {
	app := workload.App{Namespace: s.Namespace, Name: "broker", Replicas: replicas}
	keepDoing(t, func(ctx context.Context) {
		if pods, err := app.Pods(ctx, s.Client); err == nil && len(pods) < int(replicas) {
			pod := plainPod(app.Name)
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Kafka", Name: app.Name, UID: "kafka", Controller: new(true)}}
			_, _ = s.Client.CoreV1().Pods(s.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		}
	})
	s.Await(func() error { return app.CheckReady(s.Context(), s.Client) })
	return app
}

// runShipper runs a DaemonSet whose pods are ready only beside one of the app's.
func runShipper(t *testing.T, s *labtest.Story, app workload.App) {
	shipper := workload.App{Namespace: s.Namespace, Name: "shipper"}
	s.Must(workload.Daemon{Namespace: s.Namespace, Name: shipper.Name}.Create(t.Context(), s.Client))
	keepDoing(t, func(ctx context.Context) {
		beside, _ := app.Pods(ctx, s.Client)
		pods, _ := shipper.Pods(ctx, s.Client)
		for _, pod := range pods {
			value := `"true"`
			if slices.ContainsFunc(beside, func(other corev1.Pod) bool { return other.Spec.NodeName == pod.Spec.NodeName }) {
				value = "null"
			}
			if _, unready := pod.Annotations[lab.AnnotationUnready]; unready != (value != "null") {
				patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, lab.AnnotationUnready, value)
				_, _ = s.Client.CoreV1().Pods(s.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}
	})
	awaitReady(s, shipper, 1, len(s.Nodes))
}
