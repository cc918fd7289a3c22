package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// BatchSize is how many nodes are written concurrently, so that a large cluster does not wait for each round trip.
const BatchSize = 32

// ErrNodeDeleted means that a Node was deleted between being read and being written.
var ErrNodeDeleted = errors.New("its Node was deleted while this command ran")

// ForEach calls work concurrently for each node of a batch, and returns the first error.
func ForEach(batch []*cluster.Node, work func(int, *cluster.Node) error) error {
	errs := make([]error, len(batch))
	var working sync.WaitGroup
	for i, node := range batch {
		working.Go(func() { errs[i] = work(i, node) })
	}
	working.Wait()
	return cmp.Or(errs...)
}

// EditNode has edit change a copy of the node, and writes the difference. After a
// conflict it reads the node again, and calls edit again.
func (c Client) EditNode(ctx context.Context, node *cluster.Node, edit func(*cluster.Node) error) (changed bool, err error) {
	stale := false
	err = retry.RetryOnConflict(conflictRetry, func() error {
		if stale {
			live, err := c.api.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("reading node %s: %w", node.Name, err)
			}
			node = cluster.NodeOf(live)
		}
		stale = true
		after := node.Edit()
		if err := edit(after); err != nil {
			return err
		}
		if changed = Differs(node, after); !changed {
			return nil
		}
		c.NoteAction(after.Annotations)
		return c.PatchNode(ctx, node, after)
	})
	if apierrors.IsNotFound(err) {
		return false, ErrNodeDeleted
	}
	return changed && err == nil, err
}

// Differs reports whether after, a copy made with Edit, has been changed from before.
func Differs(before, after *cluster.Node) bool { return !reflect.DeepEqual(before.Edit(), after) }

// PatchNode writes the difference between before and after. It fails with a conflict if the Node has changed since it was read.
func (c Client) PatchNode(ctx context.Context, before, after *cluster.Node) error {
	options, send := c.patchOptions()
	if !send {
		return nil
	}
	// NodePatch removes only keys that it finds in Annotations. The report and the turn
	// were taken out of that map when they were decoded, so put them back to remove them.
	before = before.Edit()
	if after.Report == nil && after.ReportErr == nil {
		before.Annotations[protocol.KeyReport] = ""
	}
	if after.Turn == nil && after.TurnErr == nil {
		before.Annotations[protocol.KeyTurn] = ""
	}
	patch, err := cluster.NodePatch(before, after)
	if err != nil {
		return err
	}
	if _, err := c.api.CoreV1().Nodes().Patch(ctx, before.Name, types.MergePatchType, patch, options); err != nil {
		return fmt.Errorf("changing node %s: %w", before.Name, err)
	}
	return nil
}
