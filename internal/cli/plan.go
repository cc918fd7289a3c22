package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

type planOptions struct {
	scope  scope
	format render.Format
	config string
	// at is empty for now.
	at          string
	all, whatIf bool
}

func newPlanCommand(connection connection) *cobra.Command {
	var options planOptions
	cmd := &cobra.Command{
		Use:   "plan [NODE...]",
		Short: "Forecast which nodes would reboot when, and show what blocks them",
		Long: `Forecast which nodes would get a turn, when each would start and when the roll
would end. It also shows which pods would move, and what would block.

It runs the coordinator's own decision code forward in time, with the turn times
that this cluster has measured, and changes nothing. It gives no time where a
person must act first, such as during a pause or after a checkpoint. It works
before a coordinator has run. Gates on Prometheus and on objects are not evaluated.`,
		Example: `  kubectl rota plan
  kubectl rota plan worker-1 -o wide
  kubectl rota plan --what-if --at "2027-03-01 09:00"
  kubectl rota plan --config config.yaml`,
		Args:              options.scope.parse,
		ValidArgsFunction: connection.completeNodes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var override *policy.Policy
			if cmd.Flags().Changed("config") {
				read, err := readPolicy(options.config, cmd.InOrStdin())
				if err != nil {
					return err
				}
				override = &read
			}
			c, err := connection.open()
			if err != nil {
				return err
			}
			// A plan needs no status, since it also works before a coordinator has run.
			if status, err := c.Status(cmd.Context()); err == nil {
				if err := render.BeforePlan(render.ScreenOf(cmd.ErrOrStderr()), status).Print(cmd.ErrOrStderr()); err != nil {
					return err
				}
			}
			document, err := plan(cmd.Context(), c, options, override)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if options.format.MachineReadable() {
				return render.Encode(out, options.format, document)
			}
			return render.Plan(render.ScreenOf(out), document, render.Options{Wide: options.format == render.Wide, All: options.all}).Print(out)
		},
	}
	options.scope.addFlag(cmd)
	addFormatFlag(cmd, &options.format, render.Wide, render.JSON, render.YAML)
	cmd.Flags().StringVar(&options.config, "config", "", "Try this policy file in place of the cluster's; - is standard input")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json") // It fails only for an unknown flag.
	cmd.Flags().StringVar(&options.at, "at", "", "Plan from this time instead of now: RFC 3339, or a date and time in the policy's zone")
	completeFlag(cmd, "at", cobra.NoFileCompletions)
	cmd.Flags().BoolVar(&options.whatIf, "what-if", false, "Plan as if the chosen nodes had just staged a new version")
	cmd.Flags().BoolVar(&options.all, "all", false, "List every node, instead of only the first 20")
	return cmd
}

// plan runs the coordinator's decision code on the cluster as it is now. If override is not nil, it replaces the cluster's policy.
func plan(ctx context.Context, c client.Client, options planOptions, override *policy.Policy) (render.PlanDocument, error) {
	s := options.scope
	check, err := c.NewLeaderCheck(ctx)
	if err != nil {
		return render.PlanDocument{}, err
	}
	leader, err := check.Leader(ctx)
	if err != nil {
		return render.PlanDocument{}, err
	}
	var nodes map[string]*cluster.Node
	if !s.IsAll() {
		if nodes, err = s.managedNodes(ctx, c); err != nil {
			return render.PlanDocument{}, err
		}
	}
	snapshot, err := c.Snapshot(ctx, leader)
	if err != nil {
		return render.PlanDocument{}, err
	}
	if override != nil {
		snapshot.Policy, snapshot.PolicyErr = *override, nil
	}
	var warnings []string
	if leader.Absent != nil {
		warnings = append(warnings, fmt.Sprintf("No turn starts, because %v.", leader.Absent))
	}
	if snapshot.PolicyErr != nil {
		warnings = append(warnings,
			fmt.Sprintf("This plan is for the default policy, because ConfigMap %s/%s cannot be used: %v.", c.Namespace, protocol.ConfigMapName, snapshot.PolicyErr))
	}
	selected := func(name string) bool { return s.IsAll() || nodes[name] != nil }
	now := check.Now().Truncate(time.Second)
	if options.at != "" {
		if now, err = parseTime("--at", options.at, snapshot.Policy.TimeZone); err != nil {
			return render.PlanDocument{}, err
		}
	}
	if options.whatIf {
		rollout.SupposeUpdate(&snapshot, selected, now)
	}
	return render.NewPlanDocument(rollout.Plan(snapshot, now), selected, warnings, snapshot.Policy.TimeZone), nil
}
