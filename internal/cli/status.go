package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/cluster"
)

type statusOptions struct {
	scope      scope
	format     render.Format
	all, watch bool
}

func (o statusOptions) table() render.Options {
	return render.Options{Wide: o.format == render.Wide, All: o.all}
}

// page lays out the details of named nodes, or else the table of all selected nodes.
func (o statusOptions) page(screen render.Screen, document render.StatusDocument, now time.Time) *render.Page {
	if len(o.scope.Names) > 0 {
		return render.NodeDetails(screen, document, now)
	}
	return render.Status(screen, document, o.table(), now)
}

func newStatusCommand(connection connection) *cobra.Command {
	var options statusOptions
	cmd := &cobra.Command{
		Use:   "status [NODE...]",
		Short: "Show the state of each managed node, and the reason for it",
		Long: `Show the state of each managed node, and the reason for it.

Nodes that need a person come first. When many nodes are in the same state, a
few are listed and the rest are counted.

Given node names, it shows everything that blocks those nodes, and their last
turns.`,
		Example: `  kubectl rota status
  kubectl rota status --watch
  kubectl rota status worker-1
  kubectl rota status -l topology.kubernetes.io/zone=a -o wide
  kubectl rota status -o json | jq -r '.nodes[] | select(.needsPerson) | .name'`,
		Args:              options.scope.parse,
		ValidArgsFunction: connection.completeNodes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := connection.open()
			if err != nil {
				return err
			}
			return runStatus(cmd.Context(), c, cmd.OutOrStdout(), options)
		},
	}
	options.scope.addFlag(cmd)
	addFormatFlag(cmd, &options.format, render.Wide, render.JSON, render.YAML)
	cmd.Flags().BoolVar(&options.all, "all", false, "List every node, even when many are in the same state")
	cmd.Flags().BoolVarP(&options.watch, "watch", "w", false, "Keep running and update the view; when piped, print a line for each change")
	return cmd
}

func runStatus(ctx context.Context, c client.Client, out io.Writer, options statusOptions) error {
	check, err := c.NewLeaderCheck(ctx)
	if err != nil {
		return err
	}
	source := statusSource{client: c, check: check, scope: options.scope}
	if options.scope.Selector != "" {
		if source.selected, err = c.Nodes(ctx, options.scope.Scope); err != nil {
			return err
		}
	}
	if options.watch {
		return watchStatus(ctx, source, out, options)
	}
	document, err := source.document(ctx)
	if err != nil {
		return err
	}
	if options.format.MachineReadable() {
		return render.Encode(out, options.format, document)
	}
	return options.page(render.ScreenOf(out), document, check.Now()).Print(out)
}

// A statusSource reads the status of one scope. With --watch it is read repeatedly.
type statusSource struct {
	client client.Client
	check  *client.LeaderCheck
	scope  scope
	// selected is what the selector matched when the command started.
	selected map[string]*cluster.Node
}

func (s statusSource) document(ctx context.Context) (render.StatusDocument, error) {
	checked, err := s.check.Status(ctx)
	if err != nil {
		return render.StatusDocument{}, err
	}
	if !checked.Published {
		return render.StatusDocument{}, fmt.Errorf("%w: %w", client.ErrNoStatus, checked.Stale)
	}
	document := render.NewStatusDocument(checked.Status)
	if checked.Stale != nil {
		document = document.AsStale(checked.Stale)
	}
	if s.scope.Selector != "" {
		document.Nodes = slices.DeleteFunc(document.Nodes, func(node render.NodeDocument) bool { return s.selected[node.Name] == nil })
		if len(document.Nodes) == 0 {
			return render.StatusDocument{}, s.scope.noMatchError()
		}
	}
	if len(s.scope.Names) > 0 {
		document.Nodes, err = s.named(ctx, document.Nodes)
	}
	return document, err
}

// named picks the nodes that the user named, in that order, and adds the last turn of each from its Node.
func (s statusSource) named(ctx context.Context, fleet []render.NodeDocument) (nodes []render.NodeDocument, err error) {
	live, err := s.client.Nodes(ctx, s.scope.Scope)
	if err != nil {
		return nil, err
	}
	for _, name := range s.scope.Names {
		node := live[name]
		// A node that was deleted during its turn is still in the status, though it has no Node.
		at := slices.IndexFunc(fleet, func(node render.NodeDocument) bool { return node.Name == name })
		if at < 0 {
			if node == nil {
				return nil, noSuchNodeError(name)
			}
			if _, labelled := node.Mode(); !labelled {
				return nil, notManagedError(name)
			}
			return nil, fmt.Errorf("no coordinator has seen node %s yet; see kubectl rota status", name)
		}
		if node != nil && node.Turn != nil {
			fleet[at].LastTurn = render.NewTurnDocument(*node.Turn)
		}
		nodes = append(nodes, fleet[at])
	}
	return nodes, nil
}
