package lab_test

// These stories are told as an app's team would see them, with the real controllers.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

// deploySurging deploys one replica that asks for a surge, and whose later pods are not ready until warmUp.
func deploySurging(s *labtest.Story, node *lab.Node, name string) workload.App {
	app := on(node, name, 1)
	app.Adjust = annotatePods(lab.AnnotationUnready, protocol.KeySurge)
	app = launch(s, app)
	warmUp(s, app)
	return app
}

// awaitOwned waits until the app has only this pod, with an owner and no trace of a surge.
func awaitOwned(s *labtest.Story, app workload.App, name string) {
	s.Await(func() error {
		pods := podsOf(s, app)
		if len(pods) != 1 || pods[0].Name != name || len(pods[0].OwnerReferences) == 0 || pods[0].Annotations[protocol.KeySurged] != "" {
			return fmt.Errorf("%s has %d pods, and %s is not back in its ReplicaSet alone", app.Name, len(pods), name)
		}
		return nil
	})
}

// collectGarbage deletes what a deleted Deployment owned, since the lab runs no garbage collector.
func collectGarbage(s *labtest.Story, app workload.App) {
	s.Must(s.Client.AppsV1().ReplicaSets(s.Namespace).DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: workload.LabelApp + "=" + app.Name}))
	for _, pod := range podsOf(s, app) {
		if len(pod.OwnerReferences) > 0 {
			s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.Context(), pod.Name, metav1.DeleteOptions{}))
		}
	}
}

func awaitEvent(s *labtest.Story, kind, name, reason, mention string) {
	s.Await(func() error {
		events, err := s.Client.CoreV1().Events(s.Namespace).List(s.Context(), metav1.ListOptions{
			FieldSelector: fmt.Sprintf("involvedObject.kind=%s,involvedObject.name=%s,reason=%s", kind, name, reason),
		})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, mention) }) {
			return fmt.Errorf("%s %s has no Event %s that names %q", kind, name, reason, mention)
		}
		return err
	})
}

func TestASurgeLeavesNoPodWithoutAnOwner(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Components: []lab.Component{lab.Surge}})
	node, other := s.Nodes[0], s.Nodes[1]
	web, deleted := deploySurging(s, node, "web"), deploySurging(s, node, "deleted")
	allowOne(s, s.Namespace, "web", "web") // which would let the old pod go too early
	old := podsOf(s, web)[0].Name

	s.Run("request", node.Name)
	awaitReady(s, web, 1, 2)
	awaitReady(s, deleted, 1, 2)
	s.AwaitReason(node, protocol.AwaitingPods, "until its replacement is available")
	awaitEvent(s, "Deployment", "web", "NodeIsNext", node.Name)

	// The next coordinator finds the turn held, and one Deployment gone.
	s.Coordinators[0].Kill()
	s.Run("hold", node.Name)
	s.Must(s.Client.AppsV1().Deployments(s.Namespace).Delete(t.Context(), deleted.Name, metav1.DeleteOptions{}))
	collectGarbage(s, deleted)
	awaitReady(s, deleted, 1, 1)
	s.CrashCoordinator()
	awaitOwned(s, web, old)
	awaitReady(s, deleted, 0, 0)
	s.AwaitOutcome(node, protocol.OutcomeBackedOut)

	s.Run("unhold", node.Name)
	awaitReady(s, web, 1, 2)
	warmUp(s, web)
	s.ExpectRolled(node)
	awaitEvent(s, "Deployment", "web", "PodMoved", old)
	deployment, err := s.Client.AppsV1().Deployments(s.Namespace).Get(t.Context(), web.Name, metav1.GetOptions{})
	s.Must(err)
	assert.Equal(t, "the Deployment's generation", deployment.Generation, 1)

	// With Rota gone in mid-surge, opt-out puts the pod back.
	moved := podsOf(s, web)[0].Name
	s.Run("request", other.Name)
	awaitReady(s, web, 1, 2)
	s.Terminate(s.Coordinators[len(s.Coordinators)-1])
	s.Run("opt-out", other.Name)
	awaitOwned(s, web, moved)
	assert.Equal(t, "the fewest ready pods", s.History().FewestReady(web), 1)
}

func TestPlanAndStatusSayWhatAnAppWouldNotice(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Components: []lab.Component{lab.Surge}})
	node, other := s.Nodes[0], s.Nodes[1]
	cpu := func(where *lab.Node, name string) workload.App {
		app := on(where, name, 1)
		app.Adjust = func(pod *corev1.PodTemplateSpec) {
			pod.Annotations = map[string]string{protocol.KeyNotBefore: "next Tuesday"}
			pod.Spec.InitContainers = []corev1.Container{{
				Name: "init", Image: "init", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}},
			}}
		}
		return s.Deploy(app)
	}
	large := cpu(node, "large")
	cpu(other, "filler")
	awaitEvent(s, "Pod", podsOf(s, large)[0].Name, "InvalidAnnotation", `"next Tuesday"`)
	web := deploySurging(s, node, "web")
	_, err := s.Client.CoreV1().Services(s.Namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "stable"},
		Spec:       corev1.ServiceSpec{Selector: podsOf(s, web)[0].Labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(80)}}},
	}, metav1.CreateOptions{})
	s.Must(err)

	warnings := strings.Join(planWhilePaused(s, node).Warnings, "\n")
	for _, want := range []string{"/large would have no ready pod", "Service stable selects on pod-template-hash", "it needs cpu 3, which " + other.Name} {
		if !strings.Contains(warnings, want) {
			t.Errorf("plan's warnings do not say %q:\n%s", want, warnings)
		}
	}
	s.AwaitReason(node, protocol.AwaitingPods, "Service stable")
	awaitEvent(s, "Deployment", "web", "AwaitingPods", "Service stable")
	if status := s.Run("status", node.Name); !strings.Contains(strings.Join(strings.Fields(status), " "), "no other node has room for pod") {
		t.Errorf("status does not name the pod that has no room:\n%s", status)
	}
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicyWith("drain.noRoom: block")))
	s.AwaitReason(node, protocol.NoRoom, "/large")
	s.ExpectNeverCordoned(node)
}
