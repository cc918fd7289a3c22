package lab_test

// These stories depend on what the real scheduler and controllers do with an evicted pod.

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

func setPool(s *labtest.Story, pool string, nodes ...*lab.Node) {
	for _, node := range nodes {
		editNode(s, node, fmt.Sprintf(`{"metadata":{"labels":{"pool":%q}}}`, pool))
	}
}

func inPool(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{"pool": "db"} }

func pinTo(node *lab.Node) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	}
}

func ownPods(pod *corev1.PodTemplateSpec) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}, TopologyKey: corev1.LabelHostname}}
}

func apart(pod *corev1.PodTemplateSpec) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: ownPods(pod)}}
}

func together(pod *corev1.PodTemplateSpec) {
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: ownPods(pod)}}
}

func apartInPool(pod *corev1.PodTemplateSpec) {
	inPool(pod)
	apart(pod)
}

func nodeOf(s *labtest.Story, pod string) *lab.Node {
	object, err := s.Client.CoreV1().Pods(s.Namespace).Get(s.Context(), pod, metav1.GetOptions{})
	s.Must(err)
	for _, node := range s.Nodes {
		if node.Name == object.Spec.NodeName {
			return node
		}
	}
	s.Must(fmt.Errorf("pod %s is on no node", pod))
	return nil
}

// awaitReady waits until so many of the app's pods are ready, and so many exist.
func awaitReady(s *labtest.Story, app workload.App, ready, of int) {
	s.Await(func() error {
		pods, serving := podsOf(s, app), 0
		for i := range pods {
			if workload.Serves(&pods[i]) {
				serving++
			}
		}
		if serving != ready || len(pods) != of {
			return fmt.Errorf("%s has %d of %d pods ready, want %d of %d", app.Name, serving, len(pods), ready, of)
		}
		return nil
	})
}

// allowOne gives an app's pods a budget of maxUnavailable: 1, and waits for the controller to have seen it.
func allowOne(s *labtest.Story, namespace, name, app string) {
	budgets := s.Client.PolicyV1().PodDisruptionBudgets(namespace)
	_, err := budgets.Create(s.Context(), &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{workload.LabelApp: app}}, MaxUnavailable: new(intstr.FromInt32(1)),
	}}, metav1.CreateOptions{})
	s.Must(err)
	s.Await(func() error {
		budget, err := budgets.Get(s.Context(), name, metav1.GetOptions{})
		if err == nil && budget.Status.ObservedGeneration == 0 {
			return fmt.Errorf("budget %s has no status", name)
		}
		return err
	})
}

// planWhilePaused stages an update on the node, and gives its turn in the plan.
func planWhilePaused(s *labtest.Story, node *lab.Node) (turn rollout.PlannedTurn) {
	s.Run("pause")
	s.AwaitSummary("paused")
	s.Stage(node)
	s.AwaitReason(node, protocol.Paused)
	var plan struct{ Turns []rollout.PlannedTurn }
	s.Must(json.Unmarshal([]byte(s.Run("plan", node.Name, "-o", "json")), &plan))
	s.Run("resume")
	return plan.Turns[0]
}

func TestScaleUpDoesNotCostTheReadyPods(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	web := deploySlow(s, on(node, "web", 4))
	scale(s, web, 5)
	awaitReady(s, web, 4, 5)

	s.Stage(node)
	s.AwaitReason(node, protocol.LastReadyPod, "4 of 5 pods ready", "drain.maxWait")
	s.ExpectNeverCordoned(node)

	s.Await(func() error {
		for _, pod := range podsOf(s, web) {
			if workload.Serves(&pod) || pod.Spec.NodeName == "" {
				continue
			}
			setPodUnready(s, pod.Name, false)
		}
		return s.CheckOutcome(t.Context(), node.Name, protocol.OutcomeRebooted)
	})
	assert.NoError(t, s.History().CheckServing(web))
}

func TestPodThatAnOrderedStatefulSetWouldNotMakeAgainStays(t *testing.T) {
	s := startUnder(t, 2, "drain.maxWait: 0s")
	db := s.Deploy(workload.App{Kind: workload.StatefulSet, Name: "db", Replicas: 2, Adjust: apart})
	setPodUnready(s, "db-0", true)
	awaitReady(s, db, 1, 2)
	node := nodeOf(s, "db-1")

	s.Run("request", node.Name, "--urgent")
	s.AwaitReason(node, protocol.LastReadyPod, "would not come back", "db-0 is not ready")
	s.ExpectNeverCordoned(node)

	setPodUnready(s, "db-0", false)
	s.ExpectRolled(node)
	assert.NoError(t, s.History().CheckServing(db))
}

func TestPodThatWouldComeBackOnABrokenTemplateStays(t *testing.T) {
	s := start(t, 2)
	db := s.Deploy(workload.App{Kind: workload.StatefulSet, Name: "db", Replicas: 2, Adjust: apart})
	s.Must(db.Patch(t.Context(), s.Client, fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:"true"}}}}}`, lab.AnnotationUnready)))
	awaitReady(s, db, 1, 2)
	node := nodeOf(s, "db-0")

	s.Stage(node)
	s.AwaitReason(node, protocol.LastReadyPod, "new template", "db-1 is not ready")
	s.ExpectNeverCordoned(node)
}

func TestReleaseDoesNotCostTheLastReplicaOfAPool(t *testing.T) {
	s := startUnder(t, 3, "rebootTimeout: 1s")
	first, second := s.Nodes[0], s.Nodes[1]
	setPool(s, "db", first, second)
	db := s.Deploy(workload.App{Name: "db", Replicas: 2, Adjust: apartInPool})
	first.KeepDown()
	stageInOrder(s, first, second)
	s.AwaitReason(first, protocol.Overdue)

	s.Run("release", first.Name)
	s.AwaitReason(second, protocol.VersionBlocked, lab.NextVersion)
	s.Run("unblock", lab.NextVersion)
	s.AwaitReason(second, protocol.LastReadyPod, s.Namespace+"/db")

	s.ExpectNeverCordoned(second)
	assert.NoError(t, s.History().CheckServing(db))
}

func TestPodsThatFitNowhereStay(t *testing.T) {
	s := start(t, 2)
	node, other := s.Nodes[0], s.Nodes[1]
	setPool(s, "db", node)
	web := s.Deploy(workload.App{Name: "web", Replicas: 3, Adjust: inPool})
	setPool(s, "database", node)

	stageInOrder(s, node, other)
	s.ExpectRolled(other)
	s.AwaitReason(node, protocol.LastReadyPod, "fit no node", protocol.KeySkipPods)
	s.ExpectNeverCordoned(node)

	setPool(s, "db", other)
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	assert.NoError(t, s.History().CheckServing(web))
}

func TestRetryOfADoomedDrainSparesAPinnedPod(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Policy: "{settleTime: 0s, minUptime: 0s, drain: {postDelay: 0s, timeout: 12s}}"})
	node := s.Nodes[0]
	db := s.Deploy(workload.App{Kind: workload.StatefulSet, Name: "db", Replicas: 1, Adjust: pinTo(node)})
	s.DeployStubborn(on(node, "stubborn", 2))

	for range 2 {
		last, _ := s.Turn(t.Context(), node.Name) // none at first
		s.Run("request", node.Name, "--urgent")
		awaitTurnAfter(s, node, last.ID)
		s.AwaitOutcome(node, protocol.OutcomeBackedOut)
	}
	assert.Equal(t, "pods that db has had", len(s.History().Placements(db)), 2)
}

func TestPodsThatMustBeTogetherMoveTogether(t *testing.T) {
	s := start(t, 2)
	pair := s.Deploy(workload.App{Name: "pair", Replicas: 2, Adjust: together})
	node := nodeOf(s, podsOf(s, pair)[0].Name)

	assert.Equal(t, "warnings of plan", planWhilePaused(s, node).Warnings,
		[]string{"Deployment " + s.Namespace + "/pair would have no ready pod for a while, because its pods cannot be moved one at a time."})
	s.ExpectRolled(node)
}

func TestUncordonDoesNotWaitForADaemonThatWaitsForIt(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	app := s.Deploy(workload.App{Name: "app", Replicas: 1, Adjust: pinTo(node)})
	shipper := workload.Daemon{Namespace: s.Namespace, Name: "shipper"}
	s.Must(shipper.Create(t.Context(), s.Client))
	s.Await(func() error { return shipper.CheckReady(t.Context(), s.Client) })
	node.KeepDown()

	s.Stage(node)
	s.AwaitDown(node)
	setUnready(s, node, shipper, `"true"`)
	s.Must(node.Boot(t.Context()))
	awaitReady(s, app, 1, 1)
	s.AwaitReason(node, protocol.InProgress, "DaemonSet "+s.Namespace+"/shipper")

	setUnready(s, node, shipper, "null")
	s.ExpectRolled(node)
}

func TestPlanKnowsWhichEvictionsTheServerRefuses(t *testing.T) {
	s := start(t, 2)
	first, second := s.Nodes[0], s.Nodes[1]
	sick := launch(s, workload.App{Name: "sick", Replicas: 2, Prefers: []string{first.Name}, Adjust: annotatePods(lab.AnnotationUnready)})
	s.Await(func() error {
		if pods := podsOf(s, sick); len(pods) < 2 || pods[0].Status.Phase != corev1.PodRunning || pods[1].Status.Phase != corev1.PodRunning {
			return fmt.Errorf("the pods of %s do not run yet", sick.Name)
		}
		return nil
	})
	allowOne(s, s.Namespace, "sick", "sick")
	s.Deploy(on(second, "twice", 1))
	allowOne(s, s.Namespace, "a", "twice")
	allowOne(s, s.Namespace, "b", "twice")

	assert.Equal(t, "budget in the plan", planWhilePaused(s, first).Pods[0].Budget, "sick")
	s.AwaitReason(first, protocol.DisruptionBudget, s.Namespace+"/sick")
	s.Run("hold", first.Name)

	assert.Equal(t, "goes", planWhilePaused(s, second).Goes, false)
	s.AwaitReason(second, protocol.DrainFailing, "more than one PodDisruptionBudget")
}
