package lab_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

func plainPod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: name + "-", Labels: map[string]string{workload.LabelApp: name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name}}},
	}
}

// operate does an operator's work: it creates an unready pod for a custom resource.
func operate(s *labtest.Story, name string, node *lab.Node) workload.App {
	pod := plainPod(name)
	pod.Annotations = map[string]string{lab.AnnotationUnready: "true"}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Database", Name: name, UID: "database", Controller: new(true)}}
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	_, err := s.Client.CoreV1().Pods(s.Namespace).Create(s.Context(), pod, metav1.CreateOptions{})
	s.Must(err)
	return workload.App{Namespace: s.Namespace, Name: name, Replicas: 1}
}

func TestNextNodeWaitsForEveryKindOfWorkloadWithNoBudget(t *testing.T) {
	s := start(t, 2)
	first, next := s.Nodes[0], s.Nodes[1]
	waiting := []workload.App{operate(s, "custom", first)}
	warmUp(s, waiting[0])
	for name, kind := range map[string]workload.Kind{"deployment": workload.Deployment, "stateful": workload.StatefulSet, "replicas": workload.ReplicaSet} {
		app := on(first, name, 1)
		app.Kind = kind
		waiting = append(waiting, deploySlow(s, app))
	}

	stageInOrder(s, first, next)
	s.AwaitPhase(first, protocol.Settling)
	operate(s, "custom", next)

	// Status names one at a time, so each must be seen to hold the roll.
	for len(waiting) > 0 {
		var named int
		s.Await(func() error {
			status, err := s.NodeStatus(t.Context(), first.Name)
			named = slices.IndexFunc(waiting, func(app workload.App) bool {
				return strings.Contains(status.Message, s.Namespace+"/"+app.Name+" has 0 of 1")
			})
			if err == nil && (named < 0 || status.Reason != protocol.WorkloadsRecovering) {
				return fmt.Errorf("%s is %s (%s), with %d workloads unready", first.Name, status.Reason, status.Message, len(waiting))
			}
			return err
		})
		s.ExpectNeverCordoned(next)
		warmUp(s, waiting[named])
		waiting = slices.Delete(waiting, named, named+1)
	}
	s.AwaitOutcome(first, protocol.OutcomeRebooted)
	s.AwaitPhase(next, protocol.Draining)
	s.ExpectRebooted(first)
}

func TestLastReadyPodStaysUntilThereIsRoomForAnother(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	filler, app := on(s.Nodes[1], "filler", 1), on(node, "web", 2)
	filler.Adjust, app.Adjust = requestCPUs("3"), requestCPUs("2")
	filler = s.Deploy(filler)
	app = s.Deploy(app)

	s.Stage(node)
	s.AwaitReason(node, protocol.LastReadyPod, "Deployment "+s.Namespace+"/web", "Insufficient cpu")
	s.ExpectNoReboot()

	scale(s, filler, 0)
	s.ExpectRolled(node)
	assert.Equal(t, "fewest ready pods", s.History().FewestReady(app), 1)
}

func TestLastReadyPodStaysWhenItsPodsAreOnTwoHolders(t *testing.T) {
	s := startUnder(t, 4, "maxUnavailable: 3")
	holders, spares := s.Nodes[:2], s.Nodes[2:]
	s.Deploy(on(spares[1], "proof", 1))
	for _, spare := range spares { // the first two nodes onto a version go alone, and prove it
		s.Stage(spare)
		s.AwaitOutcome(spare, protocol.OutcomeRebooted)
	}
	for _, spare := range spares {
		editNode(s, spare, `{"spec":{"taints":[{"key":"full","effect":"NoSchedule"}]}}`)
	}
	app := deploySlow(s, workload.App{Name: "web", Replicas: 2})
	editNode(s, spares[0], `{"spec":{"taints":null}}`)

	stageInOrder(s, holders[0], holders[1])
	awaitReboots(s, 3)
	keeper := holders[len(holders[0].Host.Reboots())] // the one that has not gone
	s.AwaitReason(keeper, protocol.LastReadyPod, s.Namespace+"/web")
	assert.Equal(t, "reboots of "+keeper.Name, len(keeper.Host.Reboots()), 0)

	s.Await(func() error {
		warmUp(s, app)
		return errors.Join(s.CheckOutcome(t.Context(), holders[0].Name, protocol.OutcomeRebooted),
			s.CheckOutcome(t.Context(), holders[1].Name, protocol.OutcomeRebooted))
	})
	s.ExpectRebooted(s.Nodes...)
	assert.Equal(t, "fewest ready pods", s.History().FewestReady(app), 1)
}

func TestStatusQuotesWhyAReplacementIsNotCreated(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refuse func(*labtest.Story)
		cause  string
	}{
		"admission": {restrictNamespace, "violates PodSecurity"},
		"quota":     {exhaustQuota, "exceeded quota"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, 2)
			first, next := s.Nodes[0], s.Nodes[1]
			web, db := s.Deploy(on(first, "web", 1)), on(next, "db", 1)
			db.Kind = workload.StatefulSet
			db = s.Deploy(db)
			c.refuse(s)
			s.Await(func() error {
				_, err := s.Client.CoreV1().Pods(s.Namespace).Create(t.Context(), plainPod("trial"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				if !strings.Contains(fmt.Sprint(err), c.cause) {
					return errors.Join(errors.New("pods are not yet refused"), err)
				}
				return nil
			})

			stageInOrder(s, first, next)
			s.AwaitPhase(first, protocol.Settling)
			s.AwaitReason(first, protocol.WorkloadsRecovering, "Deployment "+s.Namespace+"/web", c.cause)
			s.ExpectNeverCordoned(next)

			// What is scaled down or deleted holds nothing up.
			scale(s, web, 0)
			s.AwaitReason(next, protocol.WorkloadsRecovering, "StatefulSet "+s.Namespace+"/db", c.cause)
			s.Must(s.Client.AppsV1().StatefulSets(s.Namespace).Delete(t.Context(), db.Name, metav1.DeleteOptions{}))
			s.ExpectRolled(first, next)
		})
	}
}

func restrictNamespace(s *labtest.Story) {
	namespace, err := s.Client.CoreV1().Namespaces().Get(s.Context(), s.Namespace, metav1.GetOptions{})
	s.Must(err)
	namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted"
	_, err = s.Client.CoreV1().Namespaces().Update(s.Context(), namespace, metav1.UpdateOptions{})
	s.Must(err)
}

// exhaustQuota writes the status too, since the lab runs no quota controller.
func exhaustQuota(s *labtest.Story) {
	quotas, none := s.Client.CoreV1().ResourceQuotas(s.Namespace), corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota, err := quotas.Create(s.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "no-pods"}, Spec: corev1.ResourceQuotaSpec{Hard: none},
	}, metav1.CreateOptions{})
	s.Must(err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	_, err = quotas.UpdateStatus(s.Context(), quota, metav1.UpdateOptions{})
	s.Must(err)
}
