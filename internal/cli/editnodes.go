package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
)

// A nodeEdit changes a copy of a node, and returns the clauses of a message that says what it did.
// If it returns no clause, the node is left out of the result. After a conflict, it is called again.
type nodeEdit func(node *cluster.Node) (clauses []string, refusal error)

// A nodeOutcome is what editNode did to one node.
type nodeOutcome struct {
	changed, deleted bool
	clauses          []string
}

// editNodes applies an edit to each node, in order, and returns the names of the nodes
// that still exist. If the edit refuses any node, it changes none of them.
func (m *mutation) editNodes(nodes []*cluster.Node, edit nodeEdit) (existing []string, err error) {
	var refusals multiError
	for _, node := range nodes {
		if _, refusal := edit(node.Edit()); refusal != nil {
			refusals = append(refusals, refusal)
		}
	}
	if len(refusals) > 0 {
		return nil, noneChangedError(refusals, len(nodes))
	}
	// The first node is written alone, because the coordinator starts with the first change that it sees.
	first := min(1, len(nodes))
	for _, batch := range append([][]*cluster.Node{nodes[:first]}, slices.Collect(slices.Chunk(nodes[first:], client.BatchSize))...) {
		outcomes := make([]nodeOutcome, len(batch))
		err := client.ForEach(batch, func(i int, node *cluster.Node) (err error) {
			outcomes[i], err = m.editNode(node, edit)
			return err
		})
		for i, outcome := range outcomes {
			if len(outcome.clauses) > 0 {
				m.noteNode(batch[i].Name, outcome.changed, strings.Join(outcome.clauses, "; "))
			}
			if !outcome.deleted {
				existing = append(existing, batch[i].Name)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%w; some nodes may not have been changed, and it is safe to run this again", err)
		}
	}
	return existing, nil
}

func (m *mutation) editNode(node *cluster.Node, edit nodeEdit) (nodeOutcome, error) {
	var clauses []string
	changed, err := m.EditNode(m.cmd.Context(), node, func(after *cluster.Node) (refusal error) {
		clauses, refusal = edit(after)
		return refusal
	})
	if errors.Is(err, client.ErrNodeDeleted) {
		return nodeOutcome{deleted: true, clauses: []string{err.Error()}}, nil
	} else if err != nil {
		return nodeOutcome{}, err
	}
	return nodeOutcome{changed: changed, clauses: clauses}, nil
}

// undoCommand builds a command that removes something from nodes. A node that does not have it
// is reported only if it was named. has completes the sentence "None of those nodes ...".
func (c connection) undoCommand(cmd *cobra.Command, has string, undo func(*cluster.Node) (clauses []string)) *cobra.Command {
	var t targets
	t.addFlags(cmd, c)
	return c.mutatingCommand(cmd, func(m *mutation) error {
		nodes, err := t.find(cmd.Context(), m.Client)
		if err != nil {
			return err
		}
		_, err = m.editNodes(nodes, func(node *cluster.Node) ([]string, error) {
			before := node.Edit()
			if clauses := undo(node); len(t.Names) > 0 || client.Differs(before, node) {
				return clauses, nil
			}
			return nil, nil
		})
		if err == nil && len(m.result.Nodes) == 0 {
			m.note(fmt.Sprintf("None of those nodes %s, so nothing changed.", has))
		} else if err == nil && m.result.Changed {
			m.noteIfNotActedOn()
		}
		return err
	})
}
