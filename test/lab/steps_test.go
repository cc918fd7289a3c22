package lab_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

// startUnder is start with more keys in the policy.
func startUnder(t *testing.T, nodes int, keys string) *labtest.Story {
	t.Helper()
	t.Parallel()
	return labtest.Start(t, lab.Options{Nodes: nodes, Policy: lab.QuickPolicyWith(keys)})
}

// on is an app whose pods gather on one node.
func on(node *lab.Node, name string, replicas int32) workload.App {
	return workload.App{Name: name, Replicas: replicas, Prefers: []string{node.Name}}
}

// launch creates the app, and does not wait for it.
func launch(s *labtest.Story, app workload.App) workload.App {
	app.Namespace = s.Namespace
	s.Must(app.Create(s.Context(), s.Client))
	return app
}

// annotatePods has every pod of an app start with these annotations.
func annotatePods(keys ...string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		for _, key := range keys {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "true")
		}
	}
}

func requestCPUs(cpus string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus)}
	}
}

// deploySlow deploys an app whose later pods stay unready until warmUp.
func deploySlow(s *labtest.Story, app workload.App) workload.App {
	app.Adjust = annotatePods(lab.AnnotationUnready)
	app = launch(s, app)
	warmUp(s, app)
	return app
}

// warmUp lets the app's present pods become ready, and waits for all its replicas.
func warmUp(s *labtest.Story, app workload.App) {
	s.Await(func() error {
		for _, pod := range podsOf(s, app) {
			if _, cold := pod.Annotations[lab.AnnotationUnready]; cold {
				setPodUnready(s, pod.Name, false)
			}
		}
		return app.CheckReady(s.Context(), s.Client)
	})
}

func podsOf(s *labtest.Story, app workload.App) []corev1.Pod {
	pods, err := app.Pods(s.Context(), s.Client)
	s.Must(err)
	return pods
}

func setPodUnready(s *labtest.Story, name string, unready bool) {
	value := "null"
	if unready {
		value = `"true"`
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, lab.AnnotationUnready, value)
	_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(s.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	s.Must(err)
}

func scale(s *labtest.Story, app workload.App, replicas int) {
	s.Must(app.Patch(s.Context(), s.Client, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas)))
}

// editNode applies a strategic merge patch.
func editNode(s *labtest.Story, node *lab.Node, patch string, subresource ...string) {
	_, err := s.Client.CoreV1().Nodes().Patch(s.Context(), node.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	s.Must(err)
}

func uncordon(s *labtest.Story, node *lab.Node) {
	editNode(s, node, `{"spec":{"unschedulable":false}}`)
}

// stageInOrder returns once all the nodes want a turn and the first is to go first.
func stageInOrder(s *labtest.Story, first *lab.Node, rest ...*lab.Node) {
	s.AnnotateLease(protocol.KeyPaused, "staging")
	s.AwaitSummary("staging")
	s.Annotate(first, protocol.KeyUrgent, "true")
	for _, node := range append(rest, first) {
		s.Stage(node)
		s.AwaitReason(node, protocol.Paused)
	}
	s.AnnotateLease(protocol.KeyPaused, "")
}

func awaitTurnAfter(s *labtest.Story, node *lab.Node, last protocol.TurnID) {
	s.Await(func() error {
		turn, err := s.Turn(s.Context(), node.Name)
		if err == nil && turn.ID == last {
			return fmt.Errorf("%s has had no turn since %s", node.Name, last)
		}
		return err
	})
}

// awaitReboots waits until the hosts have rebooted this often in all.
func awaitReboots(s *labtest.Story, want int) {
	s.Await(func() error {
		var got int
		for _, node := range s.Nodes {
			got += len(node.Host.Reboots())
		}
		if got < want {
			return fmt.Errorf("the hosts have rebooted %d times, want %d", got, want)
		}
		return nil
	})
}
