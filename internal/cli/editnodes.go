package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// writesAtOnce keeps a large fleet from costing a round trip for each node.
const writesAtOnce = 32

// A nodeEdit changes a copy of a node, and says what that means. With no
// clauses, the node is of no concern. It is asked again after a conflict.
type nodeEdit func(node *state.Node) (clauses []string, refusal error)

// editNodes changes no node if the edit refuses any.
func (e *errand) editNodes(nodes []*state.Node, edit nodeEdit) error {
	var refusals refusalsError
	for _, node := range nodes {
		if _, refusal := edit(node.Edit()); refusal != nil {
			refusals = append(refusals, refusal)
		}
	}
	if len(refusals) > 0 {
		return noneChanged(refusals, len(nodes))
	}
	// The coordinator acts on the first write that it sees, so that one goes alone.
	first := min(1, len(nodes))
	for _, batch := range append([][]*state.Node{nodes[:first]}, slices.Collect(slices.Chunk(nodes[first:], writesAtOnce))...) {
		receipts := make([]nodeReceipt, len(batch))
		err := forEach(batch, func(i int, node *state.Node) (err error) {
			receipts[i], err = e.editNode(node, edit)
			return err
		})
		for _, receipt := range receipts {
			if receipt.Message != "" {
				e.noteNode(receipt)
			}
		}
		if err != nil {
			return fmt.Errorf("%w; stopped there, and it is safe to run this again", err)
		}
	}
	return nil
}

// forEach works on a batch at once, and returns the first error.
func forEach(batch []*state.Node, work func(int, *state.Node) error) error {
	errs := make([]error, len(batch))
	var working sync.WaitGroup
	for i, node := range batch {
		working.Go(func() { errs[i] = work(i, node) })
	}
	working.Wait()
	return cmp.Or(errs...)
}

func (e *errand) editNode(node *state.Node, edit nodeEdit) (receipt nodeReceipt, err error) {
	ctx, stale := e.cmd.Context(), false
	err = retry.RetryOnConflict(conflictRetry, func() error {
		if stale {
			live, err := e.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("reading node %s: %w", node.Name, err)
			}
			node = state.NodeOf(live)
		}
		stale = true
		after := node.Edit()
		clauses, refusal := edit(after)
		receipt = nodeReceipt{node.Name, differs(node, after), strings.Join(clauses, "; ")}
		if refusal != nil || !receipt.Changed {
			return refusal
		}
		return e.patchNode(ctx, node, after)
	})
	if apierrors.IsNotFound(err) {
		return nodeReceipt{Name: node.Name, Message: nodeDeleted}, nil
	} else if err != nil {
		return nodeReceipt{}, err
	}
	return receipt, nil
}

const nodeDeleted = "its Node was deleted meanwhile"

func differs(before, after *state.Node) bool { return !reflect.DeepEqual(before.Edit(), after) }

// patchNode is a compare-and-swap.
func (e *errand) patchNode(ctx context.Context, before, after *state.Node) error {
	options, send := e.patchOptions()
	if !send {
		return nil
	}
	// A patch removes only what it finds among the annotations, and these two were decoded out of them.
	before = before.Edit()
	if after.Report == nil && after.ReportErr == nil {
		before.Annotations[protocol.KeyReport] = ""
	}
	if after.Turn == nil && after.TurnErr == nil {
		before.Annotations[protocol.KeyTurn] = ""
	}
	patch, err := state.NodePatch(before, after)
	if err != nil {
		return err
	}
	if _, err := e.client.CoreV1().Nodes().Patch(ctx, before.Name, types.MergePatchType, patch, options); err != nil {
		return fmt.Errorf("changing node %s: %w", before.Name, err)
	}
	return nil
}
