package clustercache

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

// retryBackoff stays short, because a one-node cluster loses its API server in every turn.
var retryBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 4 * time.Second, Steps: math.MaxInt32}

// Sink is where an informer's objects end up. A cluster.Table is one.
type Sink[T cluster.Object] interface {
	Put(T)
	Delete(cluster.Key)
	Clear()
}

// Informer watches one kind of object, and passes the changes to its Sink when Deliver is called.
type Informer interface {
	// Run lists and watches until the context ends.
	Run(context.Context)
	// load lists once, in place of Run.
	load(context.Context) error
	// Deliver passes the changes that have arrived to the Sink. If seen is not nil, it is called
	// with each object first. synced reports whether the first list is complete, and stale says why
	// the informer is not up to date, or is nil.
	Deliver(seen func(cluster.Object)) (synced bool, stale error)
}

// informer implements Informer with client-go's reflector. It queues changes until Deliver is
// called, so that the snapshot does not change during a decision, and needs no lock.
type informer[Full runtime.Object, Reduced cluster.Object] struct {
	source[Full, Reduced]
	name    string
	sink    Sink[Reduced]
	changed func()

	mu     sync.Mutex
	synced bool
	stale  error
	// relisted is a whole list that is still to be delivered, or nil. pending are the changes since.
	relisted *reducedList[Reduced]
	pending  map[cluster.Key]change[Reduced]
}

type change[T any] struct {
	item    T
	deleted bool
}

// NewInformer returns an informer that keeps objects in the form that reduce gives them.
// It calls changed whenever it has something to deliver.
func NewInformer[Full runtime.Object, Reduced cluster.Object](name string, api *cache.ListWatch, reduce func(Full) Reduced,
	sink Sink[Reduced], changed func(),
) Informer {
	return &informer[Full, Reduced]{source: source[Full, Reduced]{api, reduce}, name: name, sink: sink, changed: changed}
}

func (i *informer[Full, Reduced]) Run(ctx context.Context) {
	// The reflector would log every failed try; setStale logs each new failure.
	ctx = klog.NewContext(ctx, logr.Discard())
	options := cache.ReflectorOptions{Name: i.name, TypeDescription: i.name, Backoff: new(retryBackoff)}
	lister := &cache.ListWatch{ListWithContextFunc: i.listForReflector, WatchFuncWithContext: i.watch}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(lister, i), nil, i, options).RunWithContext(ctx)
}

func (i *informer[Full, Reduced]) load(ctx context.Context) error {
	items, _, err := i.list(ctx)
	if err != nil {
		return fmt.Errorf("listing %s: %w", i.name, err)
	}
	return i.Replace([]any{&reducedList[Reduced]{items}}, "")
}

// IsWatchListSemanticsUnSupported makes the reflector use plain lists. With a streamed list it
// would hold every full object in memory before any could be reduced.
func (i *informer[Full, Reduced]) IsWatchListSemanticsUnSupported() bool { return true }

// reducedList wraps a list of reduced objects as a single runtime.Object, so that it can pass
// through the reflector to Replace.
type reducedList[T any] struct{ items []T }

func (l *reducedList[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l *reducedList[T]) DeepCopyObject() runtime.Object   { return l } // reduced objects never change

func (i *informer[Full, Reduced]) listForReflector(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	items, version, err := i.list(ctx)
	if err != nil {
		i.setStale("list", err)
		return nil, err
	}
	return &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: []runtime.Object{&reducedList[Reduced]{items}}}, nil
}

func (i *informer[Full, Reduced]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	stream, err := i.api.WatchWithContext(ctx, options)
	i.setStale("watch", err)
	return stream, err
}

func (i *informer[Full, Reduced]) setStale(verb string, err error) {
	// Drop the URL from a transport error. It differs with each try, so the status would be
	// rewritten each time.
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	if err != nil {
		err = fmt.Errorf("%s %s (%w)", verb, i.name, err)
	}
	i.mu.Lock()
	repeated := fmt.Sprint(i.stale) == fmt.Sprint(err)
	i.stale = err
	i.mu.Unlock()
	if repeated {
		return
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.Warn("Cannot list or watch a resource; retrying, without logging each attempt", "error", err)
	}
	i.changed()
}

// The five methods below make an informer the reflector's store.

func (i *informer[Full, Reduced]) Add(object any) error    { return i.enqueue(object, false) }
func (i *informer[Full, Reduced]) Update(object any) error { return i.enqueue(object, false) }
func (i *informer[Full, Reduced]) Delete(object any) error { return i.enqueue(object, true) }
func (i *informer[Full, Reduced]) Resync() error           { return nil }

func (i *informer[Full, Reduced]) Replace(list []any, _ string) error {
	i.mu.Lock()
	i.synced, i.relisted, i.pending = true, list[0].(*reducedList[Reduced]), map[cluster.Key]change[Reduced]{}
	i.mu.Unlock()
	i.changed()
	return nil
}

func (i *informer[Full, Reduced]) enqueue(object any, deleted bool) error {
	item := i.reduce(object.(Full))
	i.mu.Lock()
	i.pending[item.Key()] = change[Reduced]{item, deleted}
	i.mu.Unlock()
	i.changed()
	return nil
}

func (i *informer[Full, Reduced]) Deliver(seen func(cluster.Object)) (synced bool, stale error) {
	i.mu.Lock()
	synced, stale, relisted, pending := i.synced, i.stale, i.relisted, i.pending
	i.relisted, i.pending = nil, map[cluster.Key]change[Reduced]{}
	i.mu.Unlock()

	apply := func(change change[Reduced]) {
		if seen != nil {
			seen(change.item)
		}
		if change.deleted {
			i.sink.Delete(change.item.Key())
		} else {
			i.sink.Put(change.item)
		}
	}
	if relisted != nil {
		i.sink.Clear()
		for _, item := range relisted.items {
			apply(change[Reduced]{item: item})
		}
	}
	for _, change := range pending {
		apply(change)
	}
	if !synced && stale == nil {
		stale = fmt.Errorf("%w %s", ErrStillListing, i.name)
	}
	return synced, stale
}

// ErrStillListing means that an informer's first list has neither ended nor failed. Its text follows "cannot".
var ErrStillListing = errors.New("finish listing")
