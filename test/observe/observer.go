// Package observe watches a roll from outside. It knows Nodes, pods and when a
// host goes down, and reads nothing that Rota says about itself.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// Observer records every change to Nodes and pods.
type Observer struct {
	client kubernetes.Interface

	mu     sync.Mutex
	events []event
	seen   map[types.UID]revision
	err    error // why the record has a gap, and so cannot be trusted
}

// Start records from now until ctx ends, through restarts of the API server and etcd.
func Start(ctx context.Context, client kubernetes.Interface) (*Observer, error) {
	o := &Observer{client: client, seen: map[types.UID]revision{}}
	objects, at, err := o.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("start observing: %w", err)
	}
	for _, object := range objects {
		o.record(object, false)
	}
	go recordResource[*corev1.Node](ctx, o, "nodes", objects, at)
	go recordResource[*corev1.Pod](ctx, o, "pods", objects, at)
	return o, nil
}

// Shutdown records that a node's host has begun to go down. The test harness must call it before
// the node's kubelet reports the next boot.
func (o *Observer) Shutdown(ctx context.Context, node string) {
	pods, err := retryUntilAnswered(ctx, func() (*corev1.PodList, error) {
		return o.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(),
		})
	})
	if err != nil {
		o.add(event{}, fmt.Errorf("list the pods of %s: %w", node, err))
		return
	}
	at, err := parseRevision(pods.ResourceVersion)
	o.add(event{at: at, shutdown: node}, err)
}

// History returns everything that has happened up to this call.
func (o *Observer) History(ctx context.Context) (History, error) {
	objects, _, err := o.list(ctx)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, object := range objects {
			e, err := eventOf(object, false)
			if err != nil || o.seen[e.uid] < e.at {
				return false, errors.Join(err, o.err)
			}
		}
		return true, o.err
	})
	if err != nil {
		return nil, fmt.Errorf("the record is incomplete: %w", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return inOrder(o.events), nil
}

// list returns all Nodes and pods as they were at one resourceVersion.
func (o *Observer) list(ctx context.Context) ([]runtime.Object, string, error) {
	nodes, err := o.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	pods, err := o.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		ResourceVersion: nodes.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	})
	if err != nil {
		return nil, "", err
	}
	var objects []runtime.Object
	for i := range nodes.Items {
		objects = append(objects, &nodes.Items[i])
	}
	for i := range pods.Items {
		objects = append(objects, &pods.Items[i])
	}
	return objects, nodes.ResourceVersion, nil
}

func (o *Observer) record(object runtime.Object, deleted bool) { o.add(eventOf(object, deleted)) }

func (o *Observer) add(e event, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		o.err = errors.Join(o.err, err)
		return
	}
	o.events = append(o.events, e)
	o.seen[e.uid] = e.at
}

// revision is a resourceVersion as a number. One etcd numbers all resources in
// one sequence, which puts two watches in their true order however they lag.
type revision uint64

func parseRevision(resourceVersion string) (revision, error) {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	return revision(n), err
}

// event is a new state of a Node, a new state of a pod, or a shutdown.
type event struct {
	at       revision
	uid      types.UID
	deleted  bool
	node     *corev1.Node
	pod      *corev1.Pod
	shutdown string
}

func eventOf(object runtime.Object, deleted bool) (event, error) {
	e := event{deleted: deleted}
	var meta metav1.ObjectMeta
	switch object := object.(type) {
	case *corev1.Node:
		e.node, meta = object, object.ObjectMeta
	case *corev1.Pod:
		e.pod, meta = object, object.ObjectMeta
	default:
		return e, fmt.Errorf("a watch failed: %v", object)
	}
	at, err := parseRevision(meta.ResourceVersion)
	e.at, e.uid = at, meta.UID
	return e, err
}

// inOrder sorts events by revision. A shutdown follows the write whose revision it shares.
func inOrder(events []event) History {
	return slices.SortedStableFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.shutdown, b.shutdown))
	})
}
