package history

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rota/rota/internal/protocol"
)

// A Writer appends to the history. Each write is a compare-and-swap on the newest page, and leaves out the
// records that any page has. So a record is there once, however many writers are given it, and however often.
type Writer struct {
	API corev1client.ConfigMapInterface

	// pages is nil until the ring has been read, and again after a write that failed.
	pages []page
	// head is the index of the newest page, or -1. Only its content is kept.
	head    int
	content protocol.HistoryPage
}

type page struct {
	// resourceVersion is empty if the ConfigMap does not exist.
	resourceVersion string
	sequence        int
	full            bool
	// newest is the time of its last record, and has holds a hash of each record's id.
	newest time.Time
	has    map[uint64]struct{}
	// err says why it cannot be read. Such a page is never written.
	err error
}

var hashSeed = maphash.MakeSeed()

func turnKey(r protocol.TurnRecord) uint64 { return maphash.String(hashSeed, string(r.ID)) }

func actionKey(r protocol.ActionRecord) uint64 { return maphash.String(hashSeed, r.ID+" "+r.Target) }

func describe(object *corev1.ConfigMap, content protocol.HistoryPage) page {
	p := page{
		resourceVersion: object.ResourceVersion, sequence: content.Sequence, has: map[uint64]struct{}{},
		full: len(content.Turns)+len(content.Actions) >= PageRecords || len(object.BinaryData[protocol.HistoryKey]) >= pageBytes,
	}
	note := func(key uint64, at time.Time) {
		if p.has[key] = struct{}{}; at.After(p.newest) {
			p.newest = at
		}
	}
	for _, turn := range content.Turns {
		note(turnKey(turn), turn.EndedAt)
	}
	for _, action := range content.Actions {
		note(actionKey(action), action.At)
	}
	return p
}

func (w *Writer) load(ctx context.Context) error {
	list, err := w.API.List(ctx, metav1.ListOptions{LabelSelector: protocol.KeyHistory})
	if err != nil {
		return err
	}
	w.pages, w.head, w.content = make([]page, Pages), -1, protocol.HistoryPage{}
	for index := range Pages {
		if at := slices.IndexFunc(list.Items, func(object corev1.ConfigMap) bool { return object.Name == PageName(index) }); at >= 0 {
			w.take(index, &list.Items[at])
		}
	}
	return nil
}

func (w *Writer) take(index int, object *corev1.ConfigMap) {
	content, err := decode(object)
	if err != nil {
		w.pages[index] = page{resourceVersion: object.ResourceVersion, err: err}
		return
	}
	if w.pages[index] = describe(object, content); w.head < 0 || content.Sequence >= w.content.Sequence {
		w.head, w.content = index, content
	}
}

// Unreadable names a page that was found to be so, or is nil.
func (w *Writer) Unreadable() error {
	if at := slices.IndexFunc(w.pages, func(p page) bool { return p.err != nil }); at >= 0 {
		return w.pages[at].err
	}
	return nil
}

// lookAgain has the ring read anew if someone has deleted or changed a page that could not be read.
func (w *Writer) lookAgain(ctx context.Context) error {
	for index, p := range w.pages {
		if p.err == nil {
			continue
		}
		// The coordinator may list ConfigMaps, and not get them.
		list, err := w.API.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + PageName(index)})
		if err != nil {
			return err
		}
		if len(list.Items) == 0 || list.Items[0].ResourceVersion != p.resourceVersion {
			w.pages = nil
			break
		}
	}
	return nil
}

// Missing keeps the records that the history does not have. An action that is older than what it
// has dropped does not count, since a Node lists its last actions for as long as it has no others.
func (w *Writer) Missing(ctx context.Context, records Records) (Records, error) {
	if w.pages == nil {
		if err := w.load(ctx); err != nil {
			return records, err
		}
	}
	seen := map[uint64]bool{}
	has := func(key uint64) bool {
		defer func() { seen[key] = true }()
		return seen[key] || slices.ContainsFunc(w.pages, func(p page) bool { _, found := p.has[key]; return found })
	}
	return Records{
		Turns:   slices.DeleteFunc(slices.Clone(records.Turns), func(r protocol.TurnRecord) bool { return has(turnKey(r)) }),
		Actions: slices.DeleteFunc(slices.Clone(records.Actions), func(r protocol.ActionRecord) bool { return has(actionKey(r)) || !r.At.After(w.content.Dropped) }),
	}, nil
}

// Append adds the records that are missing. If it fails, some may have been added, and it is safe to call it again.
func (w *Writer) Append(ctx context.Context, records Records, now time.Time) error {
	if err := w.lookAgain(ctx); err != nil {
		return err
	}
	for {
		missing, err := w.Missing(ctx, records)
		if err != nil || missing.Len() == 0 {
			return err
		}
		if err := w.writeBatch(ctx, missing, now); err != nil {
			w.pages = nil
			return err
		}
	}
}

func (w *Writer) writeBatch(ctx context.Context, missing Records, now time.Time) error {
	index, content := w.head, w.content
	if index < 0 || w.pages[index].full {
		if index = w.nextPage(); index < 0 {
			return errors.New("none of its ConfigMaps can be read")
		}
		content = protocol.HistoryPage{Sequence: content.Sequence + 1, Dropped: content.Dropped}
		if dropped := w.pages[index].newest; dropped.After(content.Dropped) {
			content.Dropped = slices.MinFunc([]time.Time{dropped, now.UTC()}, time.Time.Compare)
		}
	}
	room := min(maxBatch, PageRecords-len(content.Turns)-len(content.Actions))
	actions := missing.Actions[:min(room, len(missing.Actions))]
	content.Actions = append(slices.Clip(content.Actions), actions...)
	content.Turns = append(slices.Clip(content.Turns), missing.Turns[:min(room-len(actions), len(missing.Turns))]...)

	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: PageName(index), ResourceVersion: w.pages[index].resourceVersion, Labels: map[string]string{protocol.KeyHistory: "true"}},
		BinaryData: map[string][]byte{protocol.HistoryKey: content.Encode()},
	}
	var err error
	if object.ResourceVersion == "" {
		object, err = w.API.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object, err = w.API.Update(ctx, object, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w; if that lasts, give it the label %s again, or delete it", err, protocol.KeyHistory)
	} else if err != nil {
		return err
	}
	w.pages[index], w.head, w.content = describe(object, content), index, content
	return nil
}

// nextPage gives a page that does not exist yet, or else the oldest. It is -1 if no page but the newest can be written.
func (w *Writer) nextPage() int {
	next := -1
	for index, p := range w.pages {
		if p.err == nil && index != w.head && (next < 0 || p.sequence < w.pages[next].sequence) {
			next = index
		}
	}
	return next
}
