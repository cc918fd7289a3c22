package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

// moment is something that happens to a node, whoever rolls it.
type moment string

const (
	cordoned   moment = "cordoned"
	evicting   moment = "losing a pod"
	emptied    moment = "emptied"
	booted     moment = "Ready in a new boot"
	uncordoned moment = "uncordoned"
)

type mark struct {
	what moment
	node string
	at   time.Time // when the watch showed it
}

// sight is the nodes that have a host, the apps' pods, and what has happened to them.
type sight struct {
	nodes map[string]*corev1.Node
	pods  map[types.UID]*corev1.Pod
	marks []mark
	// apps are keyed by the app label, since a surged pod has no owner for a while.
	apps map[string]*availability
}

// availability is how many of an app's pods serve, and when none did.
type availability struct {
	serving int
	// An outage that still lasts has no end.
	outages spans
}

// countServing adds change to the count of the pod's app, if the pod serves.
func (s *sight) countServing(pod *corev1.Pod, change int, now time.Time) {
	if pod == nil || !workload.Serves(pod) {
		return
	}
	name := pod.Labels[workload.LabelApp]
	if s.apps[name] == nil {
		s.apps[name] = &availability{}
	}
	app := s.apps[name]
	if app.serving == 0 && len(app.outages) > 0 {
		app.outages[len(app.outages)-1].end = now
	}
	if app.serving += change; app.serving == 0 {
		app.outages = append(app.outages, span{start: now})
	}
}

func (s *sight) serving() (count int) {
	for _, pod := range s.pods {
		if workload.Serves(pod) {
			count++
		}
	}
	return count
}

func (s *sight) podsOn(node string) (pods []*corev1.Pod) {
	for _, pod := range s.pods {
		if pod.Spec.NodeName == node {
			pods = append(pods, pod)
		}
	}
	return pods
}

// watcher keeps a sight, by watches alone.
type watcher struct {
	mu      sync.Mutex
	sight   sight
	changed chan struct{} // closed and replaced at each change
}

func startWatcher(ctx context.Context, client kubernetes.Interface, namespace string) (*watcher, error) {
	w := &watcher{
		sight:   sight{nodes: map[string]*corev1.Node{}, pods: map[types.UID]*corev1.Pod{}, apps: map[string]*availability{}},
		changed: make(chan struct{}),
	}
	core := client.CoreV1().RESTClient()
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { w.see(object, false) },
		UpdateFunc: func(_, object any) { w.see(object, false) },
		DeleteFunc: func(object any) { w.see(object, true) },
	}
	for _, options := range []cache.InformerOptions{
		{ObjectType: &corev1.Node{}, ListerWatcher: cache.NewFilteredListWatchFromClient(core, "nodes", "", func(o *metav1.ListOptions) { o.LabelSelector = lab.LabelHost })},
		{ObjectType: &corev1.Pod{}, ListerWatcher: cache.NewFilteredListWatchFromClient(core, "pods", namespace, func(*metav1.ListOptions) {})},
	} {
		options.Handler = handler
		_, informer := cache.NewInformerWithOptions(options)
		go informer.RunWithContext(klog.NewContext(ctx, klog.Logger{}))
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return nil, errors.New("the watch never started")
		}
	}
	return w, nil
}

func (w *watcher) see(object any, deleted bool) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &w.sight
	note := func(happened bool, what moment, node string) {
		if happened {
			s.marks = append(s.marks, mark{what, node, now})
		}
	}
	switch object := object.(type) {
	case *corev1.Node:
		if before := s.nodes[object.Name]; before != nil {
			note(!before.Spec.Unschedulable && object.Spec.Unschedulable, cordoned, object.Name)
			note(before.Status.NodeInfo.BootID != object.Status.NodeInfo.BootID, booted, object.Name) // kubelet writes Ready with it
			note(before.Spec.Unschedulable && !object.Spec.Unschedulable, uncordoned, object.Name)
		}
		s.nodes[object.Name] = object
	case *corev1.Pod:
		before := s.pods[object.UID]
		note(before != nil && before.DeletionTimestamp == nil && object.DeletionTimestamp != nil, evicting, object.Spec.NodeName)
		if s.pods[object.UID] = object; deleted {
			delete(s.pods, object.UID)
			note(len(s.podsOn(object.Spec.NodeName)) == 0, emptied, object.Spec.NodeName)
		}
		// Adding first keeps a pod that goes on serving from starting an outage.
		s.countServing(s.pods[object.UID], +1, now)
		s.countServing(before, -1, now)
	}
	close(w.changed)
	w.changed = make(chan struct{})
}

// await returns as soon as a change makes holds true.
func (w *watcher) await(ctx context.Context, what string, holds func(*sight) bool) error {
	for {
		w.mu.Lock()
		done, changed := holds(&w.sight), w.changed
		w.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

// anyNode is for next.
const anyNode = ""

// next waits for the first such moment after a time.
func (w *watcher) next(ctx context.Context, what moment, node string, after time.Time) (found mark, _ error) {
	err := w.await(ctx, fmt.Sprintf("node %q to be %s", node, what), func(s *sight) bool {
		for _, m := range s.marks {
			if m.what == what && (node == anyNode || m.node == node) && m.at.After(after) {
				found = m
				return true
			}
		}
		return false
	})
	return found, err
}

// between waits for two moments in turn, and gives the time from one to the other.
func (w *watcher) between(ctx context.Context, first, second moment, node string, after time.Time) (time.Duration, error) {
	from, err := w.next(ctx, first, node, after)
	if err != nil {
		return 0, err
	}
	to, err := w.next(ctx, second, node, from.at)
	return to.at.Sub(from.at), err
}

func (w *watcher) podsOn(node string) []*corev1.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sight.podsOn(node)
}

// count is how many such moments there have been on all nodes after a time.
func (w *watcher) count(what moment, after time.Time) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.sight.marks {
		if m.what == what && m.at.After(after) {
			count++
		}
	}
	return count
}

// unserved is how long an app has had no ready pod, since a time at which it had one.
func (w *watcher) unserved(app string, since time.Time) (total time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.sight.apps[app].outages {
		if o.start.After(since) {
			total += cmp.Or(o.end, time.Now()).Sub(o.start)
		}
	}
	return total
}
