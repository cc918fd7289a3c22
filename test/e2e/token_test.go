//go:build e2e

package e2e_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/workload"
)

func TestAgentTokenChangesItsOwnReportAndNothingElse(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 2})
	own, other := s.Nodes[0], s.Nodes[1]
	s.Deploy(workload.App{Name: "web", Image: cluster.AppImage, Replicas: 2})
	ctx, client := t.Context(), s.clientOfAgent(own)
	nodes := client.CoreV1().Nodes()
	patch := func(node *cluster.Node, body string, subresource ...string) error {
		_, err := nodes.Patch(ctx, node.Name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresource...)
		return err
	}
	refused := func(what string, err error) {
		t.Helper()
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want Forbidden", what, err)
		}
	}
	const report = `{"metadata":{"annotations":{"rota/report":"changed"}}}`

	// The token works, so the refusals below are for what it asks.
	s.Must(patch(own, report))

	refused("another Node's report", patch(other, report))
	refused("another Node's spec", patch(other, `{"spec":{"unschedulable":true}}`))
	refused("deleting another Node", nodes.Delete(ctx, other.Name, metav1.DeleteOptions{}))
	for what, body := range map[string]string{
		"a new label":            `{"metadata":{"labels":{"role":"database"}}}`,
		"removing a label":       `{"metadata":{"labels":{"rota/managed":null}}}`,
		"a cordon":               `{"spec":{"unschedulable":true}}`,
		"a taint":                `{"spec":{"taints":[{"key":"away","effect":"NoExecute"}]}}`,
		"a request":              `{"metadata":{"annotations":{"rota/request":"now"}}}`,
		"a turn with its report": `{"metadata":{"annotations":{"rota/report":"again","rota/turn":"{}"}}}`,
	} {
		refused(what, patch(own, body))
	}
	refused("its Node's status", patch(own, `{"status":{"phase":"Terminated"}}`, "status"))

	all, err := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	s.Must(err)
	assert.Equal(t, "pods of the app, agents and coordinators", len(all.Items), 6)
	for _, pod := range all.Items {
		pods := client.CoreV1().Pods(pod.Namespace)
		_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
		refused("patching "+pod.Name, err)
		refused("evicting "+pod.Name, pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
		refused("deleting "+pod.Name, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))
		_, err = pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "copy"}, Spec: pod.Spec}, metav1.CreateOptions{})
		refused("copying "+pod.Name, err)
	}
}

// clientOfAgent acts with the very token that kubelet gave the node's agent.
func (s *story) clientOfAgent(node *cluster.Node) kubernetes.Interface {
	s.t.Helper()
	pods := s.pods(agent)
	pod := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name })]
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = s.run(node, "sh", "-c", `cat /var/lib/kubelet/pods/"$0"/volumes/*projected/*/token`, string(pod.UID))
	client, err := kubernetes.NewForConfig(config)
	s.Must(err)
	return client
}
