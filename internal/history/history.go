// Package history keeps the record of ended turns and of people's actions, in a ring of ConfigMaps.
// The coordinator appends to it, and the plugin reads it.
package history

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rota/rota/internal/protocol"
)

const (
	// Pages is the number of ConfigMaps. The coordinator's Role names each of them.
	Pages = 32
	// PageRecords fill a page. All but one page are always full, which is more than a year
	// of weekly turns on 500 nodes with a request for each.
	PageRecords = 2000
	// pageBytes fill a page too, packed. That leaves room for one more batch in a ConfigMap's 1 MiB.
	pageBytes = 512 << 10
	maxBatch  = 250
)

// PageName is the name of one of the ConfigMaps.
func PageName(index int) string { return fmt.Sprintf("rota-history-%d", index) }

// Records are turns and actions.
type Records struct {
	Turns   []protocol.TurnRecord
	Actions []protocol.ActionRecord
}

// Len counts them all.
func (r Records) Len() int { return len(r.Turns) + len(r.Actions) }

// Add appends others.
func (r *Records) Add(others Records) {
	r.Turns, r.Actions = append(r.Turns, others.Turns...), append(r.Actions, others.Actions...)
}

// Read returns the whole history, oldest first, and an error for each page that cannot be read.
func Read(ctx context.Context, api corev1client.ConfigMapInterface) (all Records, unreadable []error, _ error) {
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: protocol.KeyHistory})
	if err != nil {
		return all, nil, fmt.Errorf("reading the history: %w", err)
	}
	pages, errs := make([]protocol.HistoryPage, len(list.Items)), make([]error, len(list.Items))
	var decoding errgroup.Group
	decoding.SetLimit(runtime.GOMAXPROCS(0))
	for i := range list.Items {
		decoding.Go(func() error {
			pages[i], errs[i] = decode(&list.Items[i])
			return nil
		})
	}
	_ = decoding.Wait() // each failure is in errs
	slices.SortFunc(pages, func(a, b protocol.HistoryPage) int { return cmp.Compare(a.Sequence, b.Sequence) })
	all.Turns, all.Actions = make([]protocol.TurnRecord, 0, len(pages)*PageRecords/2), make([]protocol.ActionRecord, 0, len(pages)*PageRecords/2)
	for _, page := range pages {
		all.Add(Records{page.Turns, page.Actions})
	}
	return all, slices.DeleteFunc(errs, func(err error) bool { return err == nil }), nil
}

func decode(object *corev1.ConfigMap) (protocol.HistoryPage, error) {
	page, err := protocol.DecodeHistoryPage(object.BinaryData[protocol.HistoryKey])
	if err != nil {
		return page, fmt.Errorf("ConfigMap %s/%s cannot be read (%w)", object.Namespace, object.Name, err)
	}
	return page, nil
}
