package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/rota/rota/internal/cluster"
)

// A one-node cluster loses its API server in every turn, so do not wait long.
var feedBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 4 * time.Second, Steps: math.MaxInt32}

// sink is where a feed's objects end up. A cluster.Table is one.
type sink[T cluster.Object] interface {
	Put(T)
	Delete(cluster.Key)
	Clear()
}

// follower is a feed of any type.
type follower interface {
	run(context.Context)
	// load lists once, in place of run.
	load(context.Context) error
	// deliver hands over what has come in, and first shows each object to seen, if set.
	// It reports whether the first list has come, and why the feed is not
	// following its source, if it is not.
	deliver(seen func(cluster.Object)) (synced bool, stale error)
}

// feed follows a source with client-go's reflector. It holds changes back until
// deliver, so that the view stands still during a pass and needs no lock.
type feed[Full runtime.Object, Reduced cluster.Object] struct {
	source[Full, Reduced]
	name    string
	sink    sink[Reduced]
	changed func()

	mu       sync.Mutex
	synced   bool
	relisted bool
	stale    error
	pending  map[cluster.Key]change[Reduced]
}

type change[T any] struct {
	item    T
	deleted bool
}

func follow[Full runtime.Object, Reduced cluster.Object](name string, api *cache.ListWatch, reduce func(Full) Reduced,
	sink sink[Reduced], changed func(),
) follower {
	return &feed[Full, Reduced]{source: source[Full, Reduced]{api, reduce}, name: name, sink: sink, changed: changed}
}

func (f *feed[Full, Reduced]) run(ctx context.Context) {
	// The reflector would log every failed try; setStale logs each new failure.
	ctx = klog.NewContext(ctx, logr.Discard())
	options := cache.ReflectorOptions{Name: f.name, TypeDescription: f.name, Backoff: new(feedBackoff)}
	lister := &cache.ListWatch{ListWithContextFunc: f.listForReflector, WatchFuncWithContext: f.watch}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(lister, f), nil, f, options).RunWithContext(ctx)
}

func (f *feed[Full, Reduced]) load(ctx context.Context) error {
	items, _, err := f.list(ctx)
	if err != nil {
		return fmt.Errorf("listing %s: %w", f.name, err)
	}
	return f.Replace([]any{&listed[Reduced]{items}}, "")
}

// IsWatchListSemanticsUnSupported keeps the reflector to plain lists: its
// streamed ones gather every object whole before handing any over.
func (f *feed[Full, Reduced]) IsWatchListSemanticsUnSupported() bool { return true }

// listed carries a whole reduced list through the reflector, as its one item.
type listed[T any] struct{ items []T }

func (l *listed[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l *listed[T]) DeepCopyObject() runtime.Object   { return l } // reduced objects never change

func (f *feed[Full, Reduced]) listForReflector(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	items, version, err := f.list(ctx)
	if err != nil {
		f.setStale("list", err)
		return nil, err
	}
	return &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: []runtime.Object{&listed[Reduced]{items}}}, nil
}

func (f *feed[Full, Reduced]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	stream, err := f.api.WatchWithContext(ctx, options)
	f.setStale("watch", err)
	return stream, err
}

func (f *feed[Full, Reduced]) setStale(verb string, err error) {
	// The URL in a transport error differs with each try, and status would with it.
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	if err != nil {
		err = fmt.Errorf("%s %s (%w)", verb, f.name, err)
	}
	f.mu.Lock()
	repeated := fmt.Sprint(f.stale) == fmt.Sprint(err)
	f.stale = err
	f.mu.Unlock()
	if repeated {
		return
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.Warn("Cannot follow the cluster; retrying quietly", "error", err)
	}
	f.changed()
}

// These five make a feed the reflector's store.

func (f *feed[Full, Reduced]) Add(object any) error    { return f.note(object, false) }
func (f *feed[Full, Reduced]) Update(object any) error { return f.note(object, false) }
func (f *feed[Full, Reduced]) Delete(object any) error { return f.note(object, true) }
func (f *feed[Full, Reduced]) Resync() error           { return nil }

func (f *feed[Full, Reduced]) Replace(list []any, _ string) error {
	items := list[0].(*listed[Reduced]).items
	pending := make(map[cluster.Key]change[Reduced], len(items))
	for _, item := range items {
		pending[item.Key()] = change[Reduced]{item: item}
	}
	f.mu.Lock()
	f.synced, f.relisted, f.pending = true, true, pending
	f.mu.Unlock()
	f.changed()
	return nil
}

func (f *feed[Full, Reduced]) note(object any, deleted bool) error {
	item := f.reduce(object.(Full))
	f.mu.Lock()
	f.pending[item.Key()] = change[Reduced]{item, deleted}
	f.mu.Unlock()
	f.changed()
	return nil
}

func (f *feed[Full, Reduced]) deliver(seen func(cluster.Object)) (synced bool, stale error) {
	f.mu.Lock()
	synced, stale, relisted, pending := f.synced, f.stale, f.relisted, f.pending
	f.relisted, f.pending = false, map[cluster.Key]change[Reduced]{}
	f.mu.Unlock()

	if relisted {
		f.sink.Clear()
	}
	for key, change := range pending {
		if seen != nil {
			seen(change.item)
		}
		if change.deleted {
			f.sink.Delete(key)
		} else {
			f.sink.Put(change.item)
		}
	}
	if !synced && stale == nil {
		stale = fmt.Errorf("finish listing %s", f.name)
	}
	return synced, stale
}
