package cli

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

type historyOptions struct {
	format  render.Format
	since   string
	summary bool
}

func newHistoryCommand(connection connection) *cobra.Command {
	var options historyOptions
	cmd := &cobra.Command{
		Use:        "history [NODE...]",
		SuggestFor: []string{"log", "audit"},
		Short:      "List every turn and every action of a person, and each node's last patch",
		Long: `List every ended turn and every action of a person, oldest first, and then each
node's last patch and those that were late.

A named node need not exist any more. BY is the name that the API server gave the
plugin's user. It is a claim, and the API server's audit log is the proof.`,
		Example: `  kubectl rota history --since 30d
  kubectl rota history worker-1
  kubectl rota history --summary -o csv >patches.csv`,
		ValidArgsFunction: connection.completeNodes,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connection.open()
			if err != nil {
				return err
			}
			// A full history decodes to tens of megabytes that are all in use until the end, so frequent collections only cost time.
			defer debug.SetGCPercent(debug.SetGCPercent(400))
			document, err := readHistory(cmd.Context(), c, nodeNames(args), options.since)
			if err != nil {
				return err
			}
			for _, warning := range document.Warnings {
				render.Line(cmd.ErrOrStderr(), "warning: "+warning)
			}
			return render.History(cmd.OutOrStdout(), options.format, document, options.summary)
		},
	}
	addFormatFlag(cmd, &options.format, render.JSON, render.YAML, render.CSV)
	cmd.Flags().StringVar(&options.since, "since", "", "Leave out what is older than this: a duration such as 30d, or a date and time in the policy's zone")
	completeFlag(cmd, "since", cobra.NoFileCompletions)
	cmd.Flags().BoolVar(&options.summary, "summary", false, "Print only the summary of each node's patches, as text or CSV")
	return cmd
}

func readHistory(ctx context.Context, c client.Client, names []string, since string) (document render.HistoryDocument, _ error) {
	records, unreadable, err := c.History(ctx)
	if err != nil {
		return document, err
	}
	var warnings, managed []string
	for _, err := range unreadable {
		warnings = append(warnings, fmt.Sprintf("%v, so its records are left out", err))
	}
	// The status names the nodes that have had no turn yet, and the zone. The history can be read without it.
	status, err := c.Status(ctx)
	if records.Len()+len(unreadable) == 0 && err != nil {
		return document, fmt.Errorf("there is no history in namespace %s, and %w; install Rota, or name its namespace with --namespace", c.Namespace, err)
	} else if status.HistoryProblem != "" && len(unreadable) == 0 {
		warnings = append(warnings, status.HistoryProblem)
	}
	for _, node := range status.Nodes {
		if node.Reason != protocol.NotManaged && (len(names) == 0 || slices.Contains(names, node.Name)) {
			managed = append(managed, node.Name)
		}
	}
	from, err := parseSince(since, status.Zone())
	if err != nil {
		return document, err
	}
	if len(names) > 0 {
		if err := keepNodes(&records, names, managed); err != nil {
			return document, err
		}
	}
	// A node's last patch is its last, even if that is before --since.
	summary := history.Summarize(records.Turns, managed, from)
	records.Turns = slices.DeleteFunc(records.Turns, func(turn protocol.TurnRecord) bool { return turn.EndedAt.Before(from) })
	records.Actions = slices.DeleteFunc(records.Actions, func(action protocol.ActionRecord) bool { return action.At.Before(from) })
	return render.NewHistoryDocument(records, summary, warnings, from, status.Zone()), nil
}

// keepNodes drops the records that are not about these nodes. It refuses a name that neither the history nor the cluster knows.
func keepNodes(records *history.Records, names, managed []string) error {
	known := map[string]bool{}
	records.Turns = slices.DeleteFunc(records.Turns, func(turn protocol.TurnRecord) bool {
		known[turn.Node] = true
		return !slices.Contains(names, turn.Node)
	})
	records.Actions = slices.DeleteFunc(records.Actions, func(action protocol.ActionRecord) bool {
		known[action.Target] = true
		return !slices.Contains(names, action.Target)
	})
	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return known[name] || slices.Contains(managed, name) })
	if len(unknown) > 0 {
		return unknownNodeErrors(unknown, slices.Sorted(maps.Keys(known)))
	}
	return nil
}

func parseSince(typed string, zone *time.Location) (time.Time, error) {
	if typed == "" {
		return time.Time{}, nil
	}
	if ago, err := policy.ParseDelay(protocol.Unquote(typed)); err == nil {
		return time.Now().Add(-ago), nil
	}
	from, err := parseTime("--since", typed, zone)
	if err != nil {
		return from, fmt.Errorf("%w, or give a duration such as 30d", err)
	}
	return from, nil
}
