package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/protocol"
)

type statusOptions struct {
	scope      scope
	format     format
	all, watch bool
}

func newStatusCommand(connection connection) *cobra.Command {
	var options statusOptions
	cmd := &cobra.Command{
		Use:   "status [NODE...]",
		Short: "Show where each managed node stands, and why",
		Long: `Show where each managed node stands, and why. Those that need a person come
first, and many that are alike are folded to a few.

Given names, it shows every obstacle of those nodes, and their last turns.`,
		Example: `  kubectl rota status
  kubectl rota status --watch
  kubectl rota status worker-1
  kubectl rota status -l topology.kubernetes.io/zone=a -o wide
  kubectl rota status -o json | jq -r '.nodes[] | select(.needsPerson) | .name'`,
		Args:              options.scope.parse,
		ValidArgsFunction: connection.completeNodes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := connection.open()
			if err != nil {
				return err
			}
			return runStatus(cmd.Context(), cluster, cmd.OutOrStdout(), options)
		},
	}
	options.scope.addFlag(cmd)
	addFormatFlag(cmd, &options.format, formatWide, formatJSON, formatYAML)
	cmd.Flags().BoolVar(&options.all, "all", false, "List every node, however many are alike")
	cmd.Flags().BoolVarP(&options.watch, "watch", "w", false, "Stay and redraw; when piped, print a line for each change")
	return cmd
}

// A statusDocument is the output for programs, and what the views draw.
type statusDocument struct {
	// Stale means that no coordinator keeps the rest true. Summary then says why.
	Stale bool `json:"stale"`
	protocol.Status
	Nodes []nodeDocument `json:"nodes"`
}

type nodeDocument struct {
	protocol.NodeStatus
	// LastTurn is read only for nodes that were named.
	LastTurn *turnDocument `json:"lastTurn,omitempty"`
}

// A turnDocument is the part of a turn's record that is promised to scripts.
type turnDocument struct {
	ID       protocol.TurnID     `json:"id"`
	Outcome  protocol.Outcome    `json:"outcome,omitempty"`
	Request  *string             `json:"request,omitempty"`
	From     protocol.Version    `json:"from,omitempty"`
	To       protocol.Version    `json:"to,omitempty"`
	Booted   *protocol.Version   `json:"booted,omitempty"`
	Cause    *protocol.Condition `json:"cause,omitempty"`
	Timeline []phaseEntry        `json:"timeline"`
}

type phaseEntry struct {
	Phase protocol.Phase `json:"phase"`
	At    time.Time      `json:"at"`
}

func documentTurn(turn protocol.Turn) *turnDocument {
	document := &turnDocument{turn.ID, turn.Outcome, turn.Request, turn.From, turn.Target, turn.Booted, turn.Cause, []phaseEntry{}}
	// Two phases can have one time, and then go in their usual order.
	phases := slices.DeleteFunc(protocol.Phases(), func(phase protocol.Phase) bool { return phase == protocol.Done })
	for _, phase := range append(phases, protocol.Done) {
		if at, entered := turn.Times[phase]; entered {
			document.Timeline = append(document.Timeline, phaseEntry{phase, at})
		}
	}
	slices.SortStableFunc(document.Timeline, func(a, b phaseEntry) int { return a.At.Compare(b.At) })
	scrub(document)
	return document
}

func documentStatus(r reading) statusDocument {
	document := statusDocument{Stale: r.stale != "", Status: r.status, Nodes: []nodeDocument{}}
	if document.Stale {
		document.State, document.Summary = stateUnknown, plain(r.stale)
	}
	for _, node := range r.status.Nodes {
		document.Nodes = append(document.Nodes, nodeDocument{NodeStatus: node})
	}
	return document
}

// shown is the nodes in scope; Status.Nodes stays the whole fleet.
func (d statusDocument) shown() (nodes []protocol.NodeStatus) {
	for _, node := range d.Nodes {
		nodes = append(nodes, node.NodeStatus)
	}
	return nodes
}

// A statusSource reads the status of one scope, as often as it is asked.
type statusSource struct {
	*pulse
	scope scope
	// selected is what the selector matched at the start.
	selected awaited
}

func (s statusSource) document(ctx context.Context) (statusDocument, error) {
	reading, err := s.read(ctx)
	if err != nil {
		return statusDocument{}, err
	}
	if !reading.published {
		return statusDocument{}, fmt.Errorf("%w: %s", errNoStatus, reading.stale)
	}
	document := documentStatus(reading)
	if s.scope.selector != "" {
		document.Nodes = slices.DeleteFunc(document.Nodes, func(node nodeDocument) bool { return s.selected[node.Name] == nil })
		if len(document.Nodes) == 0 {
			return statusDocument{}, s.scope.matchesNothing()
		}
	}
	if len(s.scope.names) > 0 {
		document.Nodes, err = s.named(ctx, document.Nodes)
	}
	return document, err
}

func (s statusSource) named(ctx context.Context, fleet []nodeDocument) (nodes []nodeDocument, err error) {
	live, err := s.cluster.liveNodes(ctx, s.scope)
	if err != nil {
		return nil, err
	}
	for _, name := range s.scope.names {
		node := live[name]
		// A node that was lost in its turn is in the status, though it has no Node.
		at := slices.IndexFunc(fleet, func(node nodeDocument) bool { return node.Name == name })
		if at < 0 {
			if node == nil {
				return nil, noSuchNode(name)
			}
			if _, labelled := node.Mode(); !labelled {
				return nil, notOptedIn(name)
			}
			return nil, fmt.Errorf("no coordinator has seen node %s yet; see kubectl rota status", name)
		}
		if node != nil && node.Turn != nil {
			fleet[at].LastTurn = documentTurn(*node.Turn)
		}
		nodes = append(nodes, fleet[at])
	}
	return nodes, nil
}

func runStatus(ctx context.Context, c cluster, out io.Writer, options statusOptions) error {
	pulse, err := c.newPulse(ctx)
	if err != nil {
		return err
	}
	source := statusSource{pulse: pulse, scope: options.scope}
	if options.scope.selector != "" {
		if source.selected, err = c.liveNodes(ctx, options.scope); err != nil {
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
	if options.format.forPrograms() {
		return options.format.encode(out, document)
	}
	return drawStatus(screenOf(out), document, options, pulse.now()).print(out)
}
