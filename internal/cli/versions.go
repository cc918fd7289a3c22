package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/view"
)

func newVersionsCommand(connection connection) *cobra.Command {
	var format render.Format
	var provenFor string
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "Show each version, its nodes, and whether it is proven, suspect or blocked",
		Long: `Show each version that a node has run or staged: its nodes, when it was first
seen and proven, and why it is suspect or blocked.

With --proven-for, it lists only what another cluster may take: the versions that
were proven at least that long ago, and are neither suspect nor blocked.`,
		Example: `  kubectl rota versions
  kubectl rota versions --proven-for 3d -o name`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			age, err := policy.ParseDelay(provenFor)
			filters := cmd.Flags().Changed("proven-for")
			if filters && err != nil {
				return fmt.Errorf("--proven-for %q %w; for example 3d", provenFor, err)
			}
			c, err := connection.open()
			if err != nil {
				return err
			}
			reports, now, err := versions(cmd.Context(), c, filters)
			if err != nil {
				return err
			}
			if filters {
				reports = slices.DeleteFunc(reports, func(r rollout.VersionReport) bool {
					return r.ProvenAt.IsZero() || age > 0 && now.Sub(r.ProvenAt) < age || r.Blocked || r.Suspect
				})
			}
			return render.Versions(cmd.OutOrStdout(), format, reports, now)
		},
	}
	addFormatFlag(cmd, &format, render.Name, render.JSON, render.YAML)
	cmd.Flags().StringVar(&provenFor, "proven-for", "", "List only the versions that have been proven for this long, such as 3d")
	completeFlag(cmd, "proven-for", cobra.NoFileCompletions)
	return cmd
}

// versions also returns the cluster's time. A list that vouches for versions needs a live coordinator, since nothing else notices a node that fails.
func versions(ctx context.Context, c client.Client, vouches bool) (reports []rollout.VersionReport, now time.Time, _ error) {
	check, err := c.NewLeaderCheck(ctx)
	if err != nil {
		return nil, now, err
	}
	if leader, err := check.Leader(ctx); err != nil {
		return nil, now, err
	} else if vouches && leader.Absent != nil {
		return nil, now, fmt.Errorf("no version is vouched for, because %w", leader.Absent)
	}
	lease, err := c.RebootLease(ctx)
	if err != nil {
		return nil, now, err
	}
	snapshot := view.Snapshot{State: cluster.NewState()}
	if snapshot.Lease, err = client.DecodeLease(lease); err != nil {
		return nil, now, err
	}
	if snapshot.Policy, err = c.Policy(ctx); err != nil {
		return nil, now, err
	}
	nodes, err := c.Nodes(ctx, client.Scope{})
	for _, node := range nodes {
		snapshot.Nodes.Put(node)
	}
	return rollout.Versions(snapshot, check.Now()), check.Now(), err
}
