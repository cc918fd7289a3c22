package clustercache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/rota/rota/internal/cluster"
)

const (
	// The page size grows with the list. Small pages save memory in a small cluster. Large pages
	// save work for etcd, which counts all the remaining objects for each page.
	smallPage, largePage = 200, 1000
	pageTimeout          = time.Minute
)

// source is one kind of API object, and the reduced form in which it is kept.
type source[Full runtime.Object, Reduced cluster.Object] struct {
	api    *cache.ListWatch
	reduce func(Full) Reduced
}

// list returns all the objects, reduced. It reduces each page as it arrives, because a large
// cluster's full pods would take gigabytes. It sends no resourceVersion, so the result is a live
// read.
func (s source[Full, Reduced]) list(ctx context.Context) (items []Reduced, resourceVersion string, err error) {
	for options := (metav1.ListOptions{Limit: smallPage}); ; options.Limit = min(smallPage+int64(len(items))/10, largePage) {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := s.api.ListWithContext(pageCtx, options)
		cancel()
		if err != nil {
			return nil, "", err
		}
		if err := meta.EachListItem(page, func(object runtime.Object) error {
			items = append(items, s.reduce(object.(Full)))
			return nil
		}); err != nil {
			return nil, "", err
		}
		list := page.(metav1.ListInterface)
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return items, list.GetResourceVersion(), nil
		}
	}
}

// ListNodes reads all Nodes from the API server.
func ListNodes(ctx context.Context, client *Clients) ([]*cluster.Node, error) {
	nodes, _, err := source[*corev1.Node, *cluster.Node]{nodeListWatch(client), cluster.NodeOf}.list(ctx)
	return nodes, err
}

// ListPods reads the pods that match a selector from the API server.
func ListPods(ctx context.Context, client *Clients, selector fields.Selector) ([]*cluster.Pod, error) {
	pods, _, err := source[*corev1.Pod, *cluster.Pod]{podListWatch(client, selector), cluster.PodOf}.list(ctx)
	return pods, err
}

func nodeListWatch(client *Clients) *cache.ListWatch {
	return listWatchAll(client.Core.RESTClient(), "nodes")
}

func podListWatch(client *Clients, selector fields.Selector) *cache.ListWatch {
	return cache.NewListWatchFromClient(client.Core.RESTClient(), "pods", metav1.NamespaceAll, selector)
}

func listWatchAll(client cache.Getter, resource string) *cache.ListWatch {
	return cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
}

// Named lists and watches a single object.
func Named(client cache.Getter, resource, namespace, name string) *cache.ListWatch {
	return cache.NewListWatchFromClient(client, resource, namespace, fields.OneTermEqualSelector("metadata.name", name))
}
