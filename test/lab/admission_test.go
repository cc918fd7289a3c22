package lab_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab/labtest"
)

const (
	agentName = "rota-node-agent"
	aReport   = `{"metadata":{"annotations":{"rota/report":"new"}}}`
)

// A nodeWriter makes a change, given as a merge patch, in one of the API's ways.
type nodeWriter func(ctx context.Context, api rest.Interface, node, change string) error

var nodeWriters = map[string]nodeWriter{"patch": patchNode, "update": updateNode, "apply": applyNode}

func patchNode(ctx context.Context, api rest.Interface, node, change string) error {
	return api.Patch(types.MergePatchType).Resource("nodes").Name(node).Body([]byte(change)).Do(ctx).Error()
}

func updateNode(ctx context.Context, api rest.Interface, node, change string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error { // with the control plane's taints
		object, err := api.Get().Resource("nodes").Name(node).DoRaw(ctx)
		if err != nil {
			return err
		}
		if object, err = jsonpatch.MergePatch(object, []byte(change)); err != nil {
			return err
		}
		return api.Put().Resource("nodes").Name(node).Body(object).Do(ctx).Error()
	})
}

func applyNode(ctx context.Context, api rest.Interface, node, change string) error {
	object, err := jsonpatch.MergePatch(fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Node","metadata":{"name":%q}}`, node), []byte(change))
	if err != nil {
		return err
	}
	return api.Patch(types.ApplyPatchType).Resource("nodes").Name(node).
		Param("fieldManager", "test").Param("force", "true").Body(object).Do(ctx).Error()
}

func TestAgentTokenChangesOnlyItsOwnReport(t *testing.T) {
	s := start(t, 0)
	createNode(s, metav1.ObjectMeta{Name: "other"})
	createNode(s, metav1.ObjectMeta{
		Name:        "own",
		Labels:      map[string]string{"zone": "a"},
		Annotations: map[string]string{protocol.KeyHold: "repairs"},
	})
	agent, unbound := agentClient(s, agentPodOn(s, "own")), agentClient(s, nil)
	widenAgentRole(t, s, agent)

	for _, test := range []struct {
		name                  string
		api                   rest.Interface
		node, change, refusal string
	}{
		{"another node", agent, "other", aReport, "only the Node that it runs on"},
		{"a token with no pod", unbound, "own", aReport, "bound to no node"},
		{"a pod with no node", agentClient(s, agentPodOn(s, "")), "own", aReport, "bound to no node"},
		{"a new label", agent, "own", `{"metadata":{"labels":{"rota/report":"x"}}}`, "labels"},
		{"a changed label", agent, "own", `{"metadata":{"labels":{"zone":"b"}}}`, "labels"},
		{"a removed label", agent, "own", `{"metadata":{"labels":null}}`, "labels"},
		{"a new annotation", agent, "own", `{"metadata":{"annotations":{"rota/report":"x","rota/turn":"x"}}}`, "no annotation but"},
		{"an empty annotation", agent, "own", `{"metadata":{"annotations":{"rota/request":""}}}`, "no annotation but"},
		{"a changed annotation", agent, "own", `{"metadata":{"annotations":{"rota/hold":"no"}}}`, "no annotation but"},
		{"a removed annotation", agent, "own", `{"metadata":{"annotations":{"rota/hold":null}}}`, "no annotation but"},
		{"a cordon", agent, "own", `{"spec":{"unschedulable":true}}`, "spec"},
		{"a taint", agent, "own", `{"spec":{"taints":[{"key":"x","effect":"NoExecute"}]}}`, "spec"},
		{"a finalizer", agent, "own", `{"metadata":{"finalizers":["example.com/x"]}}`, "finalizers"},
		{"an owner", agent, "own", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"x","uid":"x"}]}}`, "ownerReferences"},
		{"generateName", agent, "own", `{"metadata":{"generateName":"x"}}`, "generateName"},
	} {
		for way, write := range nodeWriters {
			if way == "apply" && strings.Contains(test.change, "null") {
				continue // an apply cannot remove another's field
			}
			expectRefusal(t, test.name+" by "+way, write(t.Context(), test.api, test.node, test.change), test.refusal)
		}
	}

	const fewerPods = `{"status":{"capacity":{"pods":"1"}}}`
	for what, request := range map[string]*rest.Request{
		"status": agent.Patch(types.MergePatchType).Name("own").SubResource("status").Body([]byte(fewerPods)),
		"create": agent.Post().Body(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new"}}),
		"delete": agent.Delete().Name("own"),
	} {
		expectRefusal(t, what, request.Resource("nodes").Do(t.Context()).Error(), "create or delete a Node, or use its subresources")
	}

	// The API server drops a status that is sent to the Node itself.
	s.Must(patchNode(t.Context(), agent, "own", fewerPods))
	assert.Equal(t, "capacities", len(readNode(s, "own").Status.Capacity), 0)

	for way, write := range nodeWriters {
		s.Must(write(t.Context(), agent, "own", fmt.Sprintf(`{"metadata":{"annotations":{"rota/report":%q}}}`, way)))
		assert.Equal(t, "report", readNode(s, "own").Annotations[protocol.KeyReport], way)
	}
}

func TestAgentTokenEndsWithItsNode(t *testing.T) {
	s := start(t, 0)
	createNode(s, metav1.ObjectMeta{Name: "own"})
	agent := agentClient(s, agentPodOn(s, "own"))

	assert.Equal(t, "annotations of a new Node", len(readNode(s, "own").Annotations), 0)
	s.Must(patchNode(t.Context(), agent, "own", aReport))
	assert.Equal(t, "report", readNode(s, "own").Annotations[protocol.KeyReport], "new")

	s.Must(s.Client.CoreV1().Nodes().Delete(t.Context(), "own", metav1.DeleteOptions{}))
	createNode(s, metav1.ObjectMeta{Name: "own"})
	expectRefusal(t, "a stale UID", patchNode(t.Context(), agent, "own", aReport), "an earlier Node of this name")
}

func expectRefusal(t *testing.T, what string, err error, mention string) {
	t.Helper()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") || !strings.Contains(err.Error(), mention) {
		t.Errorf("%s: got %v, want the admission policy to refuse with %q", what, err, mention)
	}
}

func createNode(s *labtest.Story, meta metav1.ObjectMeta) {
	_, err := s.Client.CoreV1().Nodes().Create(s.Context(), &corev1.Node{ObjectMeta: meta}, metav1.CreateOptions{})
	s.Must(err)
}

func readNode(s *labtest.Story, name string) *corev1.Node {
	node, err := s.Client.CoreV1().Nodes().Get(s.Context(), name, metav1.GetOptions{})
	s.Must(err)
	return node
}

// agentPodOn makes a pod that no controller takes away with its node.
func agentPodOn(s *labtest.Story, node string) *authenticationv1.BoundObjectReference {
	pod, err := s.Client.CoreV1().Pods(protocol.DefaultNamespace).Create(s.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "agent-"},
		Spec: corev1.PodSpec{
			NodeName:           node,
			SchedulerName:      "none",
			ServiceAccountName: agentName,
			Containers:         []corev1.Container{{Name: "agent", Image: "rota"}},
		},
	}, metav1.CreateOptions{})
	s.Must(err)
	return &authenticationv1.BoundObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID}
}

func agentClient(s *labtest.Story, pod *authenticationv1.BoundObjectReference) rest.Interface {
	issued, err := s.Client.CoreV1().ServiceAccounts(protocol.DefaultNamespace).CreateToken(s.Context(), agentName,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: pod}}, metav1.CreateOptions{})
	s.Must(err)
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken, config.ContentType = issued.Status.Token, "application/json"
	client, err := kubernetes.NewForConfig(config)
	s.Must(err)
	return client.CoreV1().RESTClient()
}

// widenAgentRole takes RBAC out of the way, so that only the policy can refuse.
func widenAgentRole(t *testing.T, s *labtest.Story, agent rest.Interface) {
	bindings := s.Client.RbacV1().ClusterRoleBindings()
	binding, err := bindings.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "wide-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: protocol.DefaultNamespace, Name: agentName}},
	}, metav1.CreateOptions{})
	s.Must(err)
	t.Cleanup(func() { s.Must(bindings.Delete(s.Context(), binding.Name, metav1.DeleteOptions{})) })
	s.Await(func() error { return agent.Get().Resource("namespaces").Do(t.Context()).Error() })
}
