package coordinator

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/pkg/drain"
)

const (
	requestTimeout = 15 * time.Second
	fieldManager   = "rota-coordinator"
	// manyPods take an API server seconds to read from etcd.
	manyPods = 10_000
)

// kubeAPI is the API of a real cluster.
type kubeAPI struct {
	client    *clustercache.Clients
	namespace string
	podCount  func() int
	access    *access
}

func (k kubeAPI) GetLease(ctx context.Context) (*cluster.Lease, error) {
	return get(ctx, k.client.Coordination.Leases(k.namespace).Get, protocol.RebootLease, cluster.LeaseOf)
}

func (k kubeAPI) GetNode(ctx context.Context, name string) (*cluster.Node, error) {
	return get(ctx, k.client.Core.Nodes().Get, name, cluster.NodeOf)
}

func (k kubeAPI) GetPod(ctx context.Context, key cluster.Key) (*cluster.Pod, error) {
	return get(ctx, k.client.Core.Pods(key.Namespace).Get, key.Name, cluster.PodOf)
}

func get[Full, Reduced any](ctx context.Context, read func(context.Context, string, metav1.GetOptions) (*Full, error),
	name string, reduce func(*Full) *Reduced,
) (*Reduced, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := read(ctx, name, metav1.GetOptions{})
	switch {
	case isAbsent(err):
		return nil, nil //nolint:nilnil // as API says
	case err != nil:
		return nil, err
	}
	return reduce(object), nil
}

// isAbsent tells the API server's "not found" from a proxy's 404.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func (k kubeAPI) ListNodes(ctx context.Context) ([]*cluster.Node, error) {
	return clustercache.ListNodes(ctx, k.client)
}

func (k kubeAPI) ListPods(ctx context.Context, node string) ([]*cluster.Pod, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node)
	if k.podCount() > manyPods {
		if pods, err := k.listPodsByIndex(ctx, onNode); !apierrors.IsTimeout(err) {
			return pods, err
		}
	}
	return clustercache.ListPods(ctx, k.client, onNode)
}

// listPodsByIndex lists a node's pods from the API server's watch cache, and is as fresh as a consistent list. For a
// consistent list, a server before 1.31, or one on an older etcd, reads every pod of the cluster. This asks for etcd's
// revision, and then for a cache that has reached it. The cache advances only when a pod changes, so an idle cluster times out.
func (k kubeAPI) listPodsByIndex(ctx context.Context, selector fields.Selector) (pods []*cluster.Pod, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	now, err := k.client.Core.Pods(k.namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = k.client.Core.RESTClient().Get().Resource("pods").MaxRetries(0).VersionedParams(&metav1.ListOptions{
		FieldSelector: selector.String(), ResourceVersion: now.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}, scheme.ParameterCodec).Do(ctx).Into(&list)
	for i := range list.Items {
		pods = append(pods, cluster.PodOf(&list.Items[i]))
	}
	return pods, err
}

func (k kubeAPI) WriteLease(ctx context.Context, before, after *cluster.Lease) (*cluster.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	leases := k.client.Coordination.Leases(k.namespace)
	if before == nil {
		lease, err := leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: protocol.RebootLease, Annotations: after.Stored()},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(after.Slots.Holders())},
		}, metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			return nil, ErrConflict
		} else if err != nil {
			return nil, err
		}
		return cluster.LeaseOf(lease), nil
	}
	patch, err := cluster.LeasePatch(before, after)
	if err != nil {
		return nil, err
	}
	lease, err := leases.Patch(ctx, protocol.RebootLease, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return nil, asConflict(err)
	}
	return cluster.LeaseOf(lease), nil
}

func (k kubeAPI) WriteNode(ctx context.Context, before, after *cluster.Node) (*cluster.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch, err := cluster.NodePatch(before, after)
	if err != nil {
		return nil, err
	}
	node, err := k.client.Core.Nodes().Patch(ctx, before.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return nil, asConflict(err)
	}
	return cluster.NodeOf(node), nil
}

func (k kubeAPI) WritePod(ctx context.Context, write action.WritePod) (*cluster.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch, err := write.Patch()
	if err != nil {
		return nil, err
	}
	pod, err := k.client.Core.Pods(write.Pod.Namespace).Patch(ctx, write.Pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return nil, asConflict(err)
	}
	return cluster.PodOf(pod), nil
}

func asConflict(err error) error {
	if apierrors.IsConflict(err) || isAbsent(err) {
		return fmt.Errorf("%w: %w", ErrConflict, err)
	}
	return err
}

func (k kubeAPI) Evict(ctx context.Context, rules drain.Rules, pods []drain.Pod) drain.Result {
	return drain.Pass(ctx, k.client.Core, rules, pods)
}
