package drain_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/pkg/drain"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// node is the only node of a real control plane.
type node struct {
	*lab.Cluster
	t    *testing.T
	pods corev1client.PodInterface
}

func newNode(t *testing.T) node {
	cluster := labtest.Cluster(t, "node-1")
	return node{cluster, t, cluster.Client.CoreV1().Pods(cluster.Namespace)}
}

func (n node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func critical(p *corev1.Pod)    { p.Spec.PriorityClassName = "system-cluster-critical" }
func slowToLeave(p *corev1.Pod) { p.Finalizers = []string{"example.com/shutting-down"} }

func (n node) run(name string, traits ...trait) {
	n.t.Helper()
	pod := newPod(name, traits...)
	pod.Namespace, pod.Spec.NodeName = n.Namespace, "node-1"
	_, err := n.pods.Create(n.t.Context(), pod, metav1.CreateOptions{})
	n.must(err)
	labtest.Await(n.t, func() error {
		pod, err := n.pods.Get(n.t.Context(), name, metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("%s is %s", name, pod.Status.Phase)
		}
		return err
	})
}

// protect creates a budget over the pods with a label, and waits until it has counted them.
func (n node) protect(name, label string, minAvailable, running int32) {
	n.t.Helper()
	budgets := n.Client.PolicyV1().PodDisruptionBudgets(n.Namespace)
	_, err := budgets.Create(n.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(minAvailable)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{label: "yes"}},
		},
	}, metav1.CreateOptions{})
	n.must(err)
	labtest.Await(n.t, func() error {
		budget, err := budgets.Get(n.t.Context(), name, metav1.GetOptions{})
		if err == nil && budget.Status.CurrentHealthy != running {
			return fmt.Errorf("%s has the status %+v", name, budget.Status)
		}
		return err
	})
}

func (n node) list() (pods []drain.Pod) {
	n.t.Helper()
	list, err := n.pods.List(n.t.Context(), metav1.ListOptions{})
	n.must(err)
	for i := range list.Items {
		pods = append(pods, drain.Describe(&list.Items[i]))
	}
	return pods
}

// pass drains from a fresh list, as a process that has just started would.
func (n node) pass(want whys) drain.Result {
	n.t.Helper()
	result := drain.Pass(n.t.Context(), n.Client.CoreV1(), drain.Rules{}, n.list())
	assertRemaining(n.t, result, want)
	return result
}

func assertRemaining(t *testing.T, result drain.Result, want whys) {
	t.Helper()
	if diff := cmp.Diff(want, whysOf(result)); diff != "" || result.Drained() != (len(want) == 0) {
		t.Fatalf("remaining (-want +got):\n%s%+v", diff, result)
	}
}

func (n node) awaitGone(name string) {
	n.t.Helper()
	labtest.Await(n.t, func() error {
		if _, err := n.pods.Get(n.t.Context(), name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there", name)
		}
		return nil
	})
}

func (n node) assertUntouched(name string) {
	n.t.Helper()
	pod, err := n.pods.Get(n.t.Context(), name, metav1.GetOptions{})
	n.must(err)
	if pod.DeletionTimestamp != nil {
		n.t.Errorf("%s was evicted", name)
	}
}

func TestABudgetsRefusalNamesItAndTheDrainResumes(t *testing.T) {
	n := newNode(t)
	n.run("db", labelled("db"))
	n.run("web")
	n.run("logs", ownedBy("DaemonSet"))
	n.protect("db-quorum", "db", 1, 1)

	result := n.pass(whys{"db": drain.Budget, "web": drain.Leaving})
	if got := result.Remaining[0].Budget; got != "db-quorum" {
		t.Errorf("the budget is named %q", got)
	}
	n.awaitGone("web")
	n.pass(whys{"db": drain.Budget})
	n.assertUntouched("db")

	n.must(n.Client.PolicyV1().PodDisruptionBudgets(n.Namespace).Delete(t.Context(), "db-quorum", metav1.DeleteOptions{}))
	n.pass(whys{"db": drain.Leaving})
	n.awaitGone("db")
	n.pass(whys{})
	n.assertUntouched("logs")
}

func TestConcurrentEvictionsKeepTheBudget(t *testing.T) {
	n := newNode(t)
	for i := range 4 {
		n.run(fmt.Sprint("web-", i), labelled("web"))
	}
	n.protect("web", "web", 3, 4)

	count := map[drain.Why]int{}
	for _, why := range whysOf(drain.Pass(t.Context(), n.Client.CoreV1(), drain.Rules{}, n.list())) {
		count[why]++
	}
	if diff := cmp.Diff(map[drain.Why]int{drain.Leaving: 1, drain.Budget: 3}, count); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAPodUnderTwoBudgetsIsRefused(t *testing.T) {
	n := newNode(t)
	n.run("web", labelled("web"))
	n.protect("one", "web", 0, 1)
	n.protect("other", "web", 0, 1)

	if err := n.pass(whys{"web": drain.Refused}).Remaining[0].Err; !strings.Contains(err.Error(), "more than one PodDisruptionBudget") {
		t.Errorf("the error does not give the cause: %v", err)
	}
	n.assertUntouched("web")
}

func TestAStaleListSparesANamesake(t *testing.T) {
	n := newNode(t)
	n.run("db-0")
	n.run("db-1")
	stale := n.list()
	n.must(n.pods.DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	n.run("db-0")

	assertRemaining(t, drain.Pass(t.Context(), n.Client.CoreV1(), drain.Rules{}, stale), whys{})
	n.assertUntouched("db-0")
}

func TestCriticalPodsGoOnceTheOthersAreGone(t *testing.T) {
	n := newNode(t)
	n.run("dns", critical)
	n.run("web", slowToLeave)

	for range 2 {
		n.pass(whys{"dns": drain.Deferred, "web": drain.Leaving})
		n.assertUntouched("dns")
	}
	_, err := n.pods.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	n.must(err)
	n.awaitGone("web")
	n.pass(whys{"dns": drain.Leaving})
	n.awaitGone("dns")
}

func TestAForbiddenEvictionNamesThePermission(t *testing.T) {
	n := newNode(t)
	n.run("web")
	config := rest.CopyConfig(n.Config)
	config.Impersonate.UserName = "has-no-role"

	result := drain.Pass(t.Context(), corev1client.NewForConfigOrDie(config), drain.Rules{}, n.list())
	assertRemaining(t, result, whys{"web": drain.Refused})
	if err := result.Remaining[0].Err; !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "pods/eviction") {
		t.Errorf("the error does not name the permission: %v", err)
	}
	n.assertUntouched("web")
}

func TestACancelledPassEvictsNothingAndIsNotDrained(t *testing.T) {
	n := newNode(t)
	n.run("web")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	assertRemaining(t, drain.Pass(ctx, n.Client.CoreV1(), drain.Rules{}, n.list()), whys{"web": drain.Deferred})
	n.assertUntouched("web")
}
