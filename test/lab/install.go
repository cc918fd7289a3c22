package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rota/rota/internal/protocol"
)

const (
	agentAccount       = "rota-node-agent"
	coordinatorAccount = "rota-coordinator"

	// LabelHost marks the nodes that have a host, and so an agent.
	LabelHost = "lab/host"
)

// manifests are the shipped files that the lab applies, below deploy/.
var manifests = []string{
	"namespace/namespace.yaml",
	"daemonset/admission.yaml", "daemonset/rbac.yaml",
	"coordinator/rbac.yaml", "coordinator/config.yaml",
}

func (l *Lab) install(ctx context.Context) error {
	if l.shipped {
		if err := l.applyManifests(ctx, kubectlManager, slices.Concat(manifests, otherManifests)...); err != nil {
			return err
		}
	} else {
		if err := l.applyManifests(ctx, labManager, manifests...); err != nil {
			return err
		}
		_, err := l.Client.AppsV1().DaemonSets(protocol.DefaultNamespace).Create(ctx, agentDaemonSet(), metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return Await(ctx, func() error {
		return errors.Join(l.checkBound(ctx, agentAccount), l.checkBound(ctx, coordinatorAccount), l.checkConfined(ctx))
	})
}

func (l *Lab) applyManifests(ctx context.Context, manager fieldManager, names ...string) error {
	client, err := dynamic.NewForConfig(l.Config)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := apply(ctx, client, manager, filepath.Join(string(l.checkout), "deploy", name)); err != nil {
			return fmt.Errorf("apply deploy/%s: %w", name, err)
		}
	}
	return nil
}

func apply(ctx context.Context, client dynamic.Interface, manager fieldManager, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind()) // right for built-in kinds
		_, err := client.Resource(resource).Namespace(object.GetNamespace()).
			Apply(ctx, object.GetName(), &object, manager.options())
		if err != nil {
			return err
		}
	}
}

// checkBound returns nil once the authorizer's cache has the account's binding.
func (l *Lab) checkBound(ctx context.Context, account string) error {
	return l.checkAllowed(ctx, account, authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes"})
}

func (l *Lab) checkAllowed(ctx context.Context, account string, right authorizationv1.ResourceAttributes) error {
	review, err := l.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + protocol.DefaultNamespace + ":" + account,
			ResourceAttributes: &right,
		},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return fmt.Errorf("%s may not %s %s", account, right.Verb, right.Resource)
	}
	return err
}

// checkConfined returns nil once the admission policy is in force, about a second after it is created.
func (l *Lab) checkConfined(ctx context.Context) error {
	err := l.Client.CoreV1().RESTClient().Post().Resource("nodes").Param("dryRun", metav1.DryRunAll).
		SetHeader(authenticationv1.ImpersonateUserHeader, "system:serviceaccount:"+protocol.DefaultNamespace+":"+agentAccount).
		SetHeader(authenticationv1.ImpersonateGroupHeader, "system:masters"). // which passes RBAC, and not admission
		Body(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}).Do(ctx).Error()
	if apierrors.IsForbidden(err) {
		return nil
	}
	return cmp.Or(err, errors.New("no admission policy confines the agent"))
}

// agentDaemonSet gives each agent process a pod to bind its token to. It covers
// unlabelled nodes too, so tests show that the agent itself leaves those alone.
func agentDaemonSet() *appsv1.DaemonSet {
	labels := map[string]string{"app.kubernetes.io/name": agentAccount}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: agentAccount},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					ServiceAccountName: agentAccount,
					NodeSelector:       map[string]string{LabelHost: "true"},
					Tolerations:        []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
					Containers:         []corev1.Container{{Name: "agent", Image: "rota"}},
				},
			},
		},
	}
}

// agentPods are the agent's running pods on a node.
func (l *Lab) agentPods(ctx context.Context, node string) (refs []authenticationv1.BoundObjectReference, _ error) {
	pods, err := l.Client.CoreV1().Pods(protocol.DefaultNamespace).List(ctx, metav1.ListOptions{
		FieldSelector: "status.phase=Running,spec.serviceAccountName=" + agentAccount + ",spec.nodeName=" + node,
	})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		refs = append(refs, authenticationv1.BoundObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID})
	}
	return refs, nil
}

// agentPod waits for the agent's pod on a node to run.
func (l *Lab) agentPod(ctx context.Context, node string) (ref *authenticationv1.BoundObjectReference, err error) {
	err = Await(ctx, func() error {
		pods, err := l.agentPods(ctx, node)
		if err != nil {
			return err
		}
		if len(pods) != 1 {
			return fmt.Errorf("%s runs %d agent pods", node, len(pods))
		}
		ref = &pods[0]
		return nil
	})
	return ref, err
}

// writeAccountKubeconfig issues a token for the account, bound to pod unless that is nil.
func (l *Lab) writeAccountKubeconfig(ctx context.Context, path, account string, pod *authenticationv1.BoundObjectReference) error {
	const week = 7 * 24 * 60 * 60 // nothing renews it, and a demo may be left up
	issued, err := l.Client.CoreV1().ServiceAccounts(protocol.DefaultNamespace).CreateToken(ctx, account,
		&authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(week)), BoundObjectRef: pod},
		}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("issue a token for %s: %w", account, err)
	}
	// A file, swapped whole, as kubelet projects it.
	token := path + ".token"
	if err := errors.Join(os.WriteFile(token+".new", []byte(issued.Status.Token), 0o600), os.Rename(token+".new", token)); err != nil {
		return err
	}
	user := clientcmdapi.AuthInfo{TokenFile: token}
	if l.Proxy != nil {
		return writeKubeconfigFor(path, l.Proxy.entrance(strings.TrimSuffix(filepath.Base(path), ".kubeconfig")), user)
	}
	return l.writeKubeconfig(path, user)
}

// RotateTokens gives each running program a new token, as kubelet does in time.
func (l *Lab) RotateTokens(ctx context.Context) error {
	for i := range l.Coordinators {
		if err := l.writeAccountKubeconfig(ctx, l.coordinatorPath(i)+".kubeconfig", coordinatorAccount, nil); err != nil {
			return err
		}
	}
	for _, node := range l.Nodes {
		pod, err := l.agentPod(ctx, node.Name)
		if err != nil {
			return err
		}
		if err := l.writeAccountKubeconfig(ctx, node.path(".kubeconfig"), agentAccount, pod); err != nil {
			return err
		}
	}
	return nil
}
