package observe

import (
	"context"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const retryInterval = 100 * time.Millisecond

type object interface {
	runtime.Object
	metav1.Object
}

// recorder records every version of one resource. It does not use an informer, which would hide a
// gap in the watch by listing again.
type recorder[T object] struct {
	observer *Observer
	api      *cache.ListWatch
	// present holds the objects as they were at the resourceVersion in at.
	present map[types.UID]T
	at      string
}

func recordResource[T object](ctx context.Context, o *Observer, resource string, listed []runtime.Object, at string) {
	f := recorder[T]{
		observer: o, present: map[types.UID]T{}, at: at,
		api: cache.NewListWatchFromClient(o.client.CoreV1().RESTClient(), resource, "", fields.Everything()),
	}
	for _, item := range listed {
		if item, ok := item.(T); ok {
			f.present[item.GetUID()] = item
		}
	}
	var err error
	for err == nil {
		if _, err = retryUntilAnswered(ctx, func() (struct{}, error) { return struct{}{}, f.watch(ctx) }); expired(err) {
			err = f.replay(ctx)
		}
	}
	o.add(event{}, fmt.Errorf("the watch of %s ended: %w", resource, err))
}

func (f *recorder[T]) watch(ctx context.Context) error {
	watcher, err := f.api.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: f.at, AllowWatchBookmarks: true})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for change := range watcher.ResultChan() {
		item, ok := change.Object.(T)
		if !ok {
			return apierrors.FromObject(change.Object)
		}
		if f.at = item.GetResourceVersion(); change.Type != watch.Bookmark {
			f.record(item, change.Type == watch.Deleted)
		}
	}
	return fmt.Errorf("closed at %s", f.at)
}

// replay fills the gap that a restarted API server cannot serve from its cache.
// etcd still has each revision in it, so this lists them one by one.
func (f *recorder[T]) replay(ctx context.Context) error {
	_, now, err := f.list(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	from, err := parseRevision(f.at)
	if err != nil {
		return err
	}
	for next := from + 1; next <= now; next++ {
		f.at = strconv.FormatUint(uint64(next), 10)
		items, _, err := f.list(ctx, metav1.ListOptions{ResourceVersion: f.at, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		if err != nil {
			return err
		}
		for uid, last := range f.present {
			if _, remains := items[uid]; !remains {
				gone := last.DeepCopyObject().(T)
				gone.SetResourceVersion(f.at)
				f.record(gone, true)
			}
		}
		for _, item := range items {
			if item.GetResourceVersion() == f.at {
				f.record(item, false)
			}
		}
	}
	return nil
}

func (f *recorder[T]) list(ctx context.Context, options metav1.ListOptions) (map[types.UID]T, revision, error) {
	list, err := retryUntilAnswered(ctx, func() (runtime.Object, error) { return f.api.ListWithContext(ctx, options) })
	if err != nil {
		return nil, 0, err
	}
	at, err := parseRevision(list.(metav1.ListInterface).GetResourceVersion())
	if err != nil {
		return nil, 0, err
	}
	items := map[types.UID]T{}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		items[item.(T).GetUID()] = item.(T)
		return nil
	})
	return items, at, err
}

func (f *recorder[T]) record(item T, deleted bool) {
	if f.present[item.GetUID()] = item; deleted {
		delete(f.present, item.GetUID())
	}
	f.observer.record(item, deleted)
}

// retryUntilAnswered repeats a request for as long as it fails. It gives up when ctx ends, or if
// the resourceVersion that it asks for has expired.
func retryUntilAnswered[T any](ctx context.Context, request func() (T, error)) (T, error) {
	for {
		answer, err := request()
		if err == nil || expired(err) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(retryInterval):
		}
	}
}

func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
