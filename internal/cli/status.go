package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rota/rota/internal/protocol"
)

func newStatusCommand(connection connection) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show where each managed node stands, and why",
		Example: `  kubectl rota status
  kubectl rota status -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			view, known := statusViews[strings.ToLower(output)]
			if !known {
				return fmt.Errorf("unknown output format %q; use table or json", output)
			}
			cluster, err := connection.open()
			if err != nil {
				return err
			}
			status, err := cluster.status(cmd.Context())
			if errors.Is(err, errNoStatus) {
				starting := errors.New("the coordinator is running but has not written one; try again, then read its log")
				return fmt.Errorf("%w: %w", err, cmp.Or(cluster.checkCoordinator(cmd.Context()), starting))
			}
			if err != nil {
				return err
			}
			if err := view(cmd.OutOrStdout(), plainStatus(status)); err != nil {
				return err
			}
			// Last, so that a long table does not scroll it away.
			cluster.warnWithoutCoordinator(cmd.Context(), cmd.ErrOrStderr(), "this status may be out of date")
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "table", "The output format: table or json")
	return cmd
}

var statusViews = map[string]func(io.Writer, protocol.Status) error{
	"table": printTable,
	"json":  printJSON,
}

// plainStatus serves JSON too, which leaves DEL and the C1 controls unescaped.
func plainStatus(status protocol.Status) protocol.Status {
	nodes := make([]protocol.NodeStatus, len(status.Nodes))
	for i, node := range status.Nodes {
		node.Name, node.Message, node.Turn = plain(node.Name), plain(node.Message), plain(node.Turn)
		node.Phase, node.Reason = plain(node.Phase), plain(node.Reason)
		node.Version, node.Staged = plain(node.Version), plain(node.Staged)
		node.OS, node.Behind = plain(node.OS), plain(node.Behind)
		nodes[i] = node
	}
	for i, obstacle := range status.Obstacles {
		status.Obstacles[i] = protocol.Obstacle{Reason: plain(obstacle.Reason), Message: plain(obstacle.Message)}
	}
	for i, release := range status.Blocked {
		status.Blocked[i] = plainRelease(release)
	}
	if c := status.Checkpoint; c != nil {
		status.Checkpoint = &protocol.Checkpoint{Name: plain(c.Name), After: plain(c.After), Release: plainRelease(c.Release)}
	}
	status.Summary, status.Nodes = plain(status.Summary), nodes
	return status
}

func plainRelease(release protocol.Release) protocol.Release {
	return protocol.Release{OS: plain(release.OS), Version: plain(release.Version)}
}

func printJSON(w io.Writer, status protocol.Status) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(status)
}

func printTable(w io.Writer, status protocol.Status) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, status.Summary)
	if len(status.Blocked) > 0 {
		fmt.Fprintf(table, "Blocked versions: %s. To lift one: kubectl rota unblock VERSION\n", status.Blocked)
	}
	if status.Checkpoint != nil {
		fmt.Fprintf(table, "Awaiting approval: %s. To go on: kubectl rota approve\n", describeCheckpoint(*status.Checkpoint))
	}
	fmt.Fprintln(table)
	if len(status.Nodes) == 0 {
		fmt.Fprintf(table, "To opt a node in: %s\n", optInCommand("NAME"))
		return table.Flush()
	}
	fmt.Fprintln(table, "NODE\tVERSION\tSTAGED\tPHASE\tFOR\tREASON\tMESSAGE")
	for _, node := range status.Nodes {
		inPhase := "-"
		if !node.Since.IsZero() {
			inPhase = duration.HumanDuration(max(0, time.Since(node.Since)))
		}
		version := string(cmp.Or(node.Version, "-"))
		if node.Behind != "" {
			version += aside("behind " + string(node.Behind))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			node.Name, version, cmp.Or(node.Staged, "-"), node.Phase, inPhase, node.Reason, node.Message)
	}
	return table.Flush()
}

func optInCommand(node string) string {
	return fmt.Sprintf("kubectl label --overwrite node %s %s=%s", node, protocol.KeyManaged, protocol.ModeManaged)
}
