package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

type planOptions struct {
	scope  scope
	format format
	config string
	all    bool
}

func newPlanCommand(connection connection) *cobra.Command {
	var options planOptions
	cmd := &cobra.Command{
		Use:   "plan [NODE...]",
		Short: "Show who would go, in what order, and what would block",
		Long: `Show which nodes would get a turn, in what order and from when, which pods
would move, and what would block.

It runs the coordinator's own decision code and changes nothing. It works while
Rota is paused, and before a coordinator has run. Prometheus is not asked.`,
		Example: `  kubectl rota plan
  kubectl rota plan worker-1 -o wide
  kubectl rota plan --config config.yaml`,
		Args:              options.scope.parse,
		ValidArgsFunction: connection.completeNodes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var trial *policy.Policy
			if cmd.Flags().Changed("config") {
				read, err := readPolicy(options.config, cmd.InOrStdin())
				if err != nil {
					return err
				}
				trial = &read
			}
			cluster, err := connection.open()
			if err != nil {
				return err
			}
			document, err := cluster.plan(cmd.Context(), options.scope, trial)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if options.format.forPrograms() {
				return options.format.encode(out, document)
			}
			return drawPlan(screenOf(out), document, options).print(out)
		},
	}
	options.scope.addFlag(cmd)
	addFormatFlag(cmd, &options.format, formatWide, formatJSON, formatYAML)
	cmd.Flags().StringVar(&options.config, "config", "", "Try this policy file in place of the cluster's; - is standard input")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json") // the flag exists
	cmd.Flags().BoolVar(&options.all, "all", false, "List every node, however many there are")
	return cmd
}

type planDocument struct {
	// Warnings are what keeps the whole plan from being carried out.
	Warnings []string      `json:"warnings,omitempty"`
	Turns    []plannedTurn `json:"turns"`
	zone     *time.Location
}

type plannedTurn struct {
	// Order counts from 1 across the cluster. A node that does not go has none.
	Order int `json:"order,omitempty"`
	rollout.PlannedTurn
}

func (c cluster) plan(ctx context.Context, s scope, trial *policy.Policy) (planDocument, error) {
	pulse, err := c.newPulse(ctx)
	if err != nil {
		return planDocument{}, err
	}
	leader, err := pulse.leader(ctx)
	if err != nil {
		return planDocument{}, err
	}
	var selected awaited
	if !s.everything() {
		if selected, err = c.awaitedNodes(ctx, s); err != nil {
			return planDocument{}, err
		}
	}
	snapshot, err := clustercache.Load(ctx, c.config, state.Key{Namespace: c.namespace, Name: leader.pod})
	if err != nil {
		return planDocument{}, fmt.Errorf("reading the cluster: %w", err)
	}
	if trial != nil {
		snapshot.Policy, snapshot.PolicyErr = *trial, nil
	}
	document := planDocument{Turns: []plannedTurn{}, zone: snapshot.Policy.TimeZone}
	if leader.absence != "" {
		document.Warnings = append(document.Warnings, "Nothing goes, because "+leader.absence+".")
	}
	if snapshot.PolicyErr != nil {
		document.Warnings = append(document.Warnings,
			fmt.Sprintf("This plan is for the default policy, because ConfigMap %s/%s cannot be used: %v.", c.namespace, protocol.ConfigMapName, snapshot.PolicyErr))
	}
	for i, turn := range rollout.Plan(snapshot, pulse.now().Truncate(time.Second)) {
		planned := plannedTurn{PlannedTurn: turn}
		if turn.Goes {
			planned.Order = i + 1
		}
		if s.everything() || selected[turn.Node] != nil {
			document.Turns = append(document.Turns, planned)
		}
	}
	scrub(&document)
	return document, nil
}

// plannedRows is how many nodes are listed of those that go, and of those that do not.
const plannedRows = 20

func drawPlan(s screen, document planDocument, options planOptions) *page {
	p := &page{screen: s}
	going := slices.DeleteFunc(slices.Clone(document.Turns), func(turn plannedTurn) bool { return !turn.Goes })
	stuck := document.Turns[len(going):]
	switch {
	case len(document.Turns) == 0:
		p.text(0, green, "No node wants a turn.")
	case len(stuck) == 0:
		p.text(0, bold, "%s would get a turn.", counted(len(going), "node"))
	default:
		p.text(0, bold, "%s would get a turn, and %d would not.", counted(len(going), "node"), len(stuck))
	}
	for _, warning := range document.Warnings {
		p.text(0, red, "%s", warning)
	}
	if len(document.Turns) == 0 {
		return p
	}
	common := commonObstacles(going)
	for _, obstacle := range common {
		p.text(0, yellow, "%s: %s", obstacle.Reason, obstacle.Message)
	}
	var rows []row
	for _, turns := range [][]plannedTurn{going, stuck} {
		for i, turn := range turns {
			if i == plannedRows && !options.all && options.format != formatWide {
				rows = append(rows, row{notes: []string{fmt.Sprintf("... and %d more; --all lists them", len(turns)-i)}})
				break
			}
			rows = append(rows, planRow(turn, common, document.zone, options.format == formatWide))
		}
	}
	p.gap()
	p.table(row{cells: []string{"#", "NODE", "PLACE", "VERSION", "FROM"}, notes: []string{"NOTES"}}, rows, 2, 3)
	return p
}

// commonObstacles are in the way of all who wait, and so are said once.
func commonObstacles(going []plannedTurn) []protocol.Condition {
	waiting := slices.DeleteFunc(slices.Clone(going), func(turn plannedTurn) bool { return turn.Phase != protocol.Idle })
	if len(waiting) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(waiting[0].Conditions), func(obstacle protocol.Condition) bool {
		return slices.ContainsFunc(waiting, func(turn plannedTurn) bool { return !mentions(turn.Conditions, obstacle) })
	})
}

func mentions(obstacles []protocol.Condition, obstacle protocol.Condition) bool {
	return slices.ContainsFunc(obstacles, func(other protocol.Condition) bool { return other.Message == obstacle.Message })
}

func planRow(turn plannedTurn, common []protocol.Condition, zone *time.Location, wide bool) row {
	var r row
	order, from := fmt.Sprint(turn.Order), "in turn"
	switch {
	case !turn.Goes:
		order, from, r.colour = "-", "blocked", red
	case turn.Phase != protocol.Idle:
		from, r.colour = "now "+string(turn.Phase), cyan
	case !turn.NotBefore.IsZero():
		from = moment(turn.NotBefore, zone)
	}
	place := slices.DeleteFunc([]string{string(turn.Role), turn.Zone, turn.Group}, func(part string) bool { return part == "" })
	if turn.Alone && turn.Goes {
		from += ", alone"
	}
	r.cells = []string{order, turn.Node, strings.Join(place, ","), versionChange(turn.From, turn.To), from}
	for _, obstacle := range turn.Conditions {
		if !mentions(common, obstacle) {
			r.notes = append(r.notes, fmt.Sprintf("%s: %s", obstacle.Reason, obstacle.Message))
		}
	}
	var free, guarded []string
	for _, pod := range turn.Pods {
		if name := pod.Namespace + "/" + pod.Name; pod.Budget == "" {
			free = append(free, name)
		} else {
			guarded = append(guarded, name+protocol.Parenthesize("budget "+pod.Budget+" allows no eviction now"))
		}
	}
	limit := foldTo
	if wide {
		limit = len(turn.Pods)
	}
	if len(turn.Pods) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("Would move %s: %s.", counted(len(turn.Pods), "pod"), firstFew(append(guarded, free...), limit)))
	}
	return r
}
