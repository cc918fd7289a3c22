package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/admission"
)

// A request is what the flags of that command ask for.
type request struct {
	targets
	reason                  reason
	typedVersion            string
	minVersion              protocol.Release // zero if there is none
	urgent, skipDrain, wait bool
	timeout                 time.Duration
}

func newRequestCommand(connection connection) *cobra.Command {
	var r request
	cmd := connection.errandCommand(&cobra.Command{
		Use:        "request (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"reboot", "restart", "roll"},
		Short:      "Ask for nodes to be drained and rebooted, each in its turn",
		Long: `Ask for nodes to be drained and rebooted, each in its turn.

If a named node is unknown or not managed, none is changed. A node that already
has a request reboots once, on the new terms: --urgent, --skip-drain and
--min-version never carry over from an earlier request.

A version is Flatcar's own, or elsewhere the kernel's release, and belongs to
one OS. With --all or --selector, nodes of another OS are left out and named.

With --wait, the exit codes are those of kubectl rota wait.`,
		Example: `  kubectl rota request worker-1 worker-2 --reason "new kernel arguments"
  kubectl rota request -l pool=gpu --dry-run
  kubectl rota request --all --reason "new token issuer" --wait
  kubectl rota request --all --urgent --min-version flatcar/4593.2.5 --wait --timeout 4h`,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return r.check(cmd) },
	}, r.run)
	r.bind(cmd, connection)
	flags := cmd.Flags()
	flags.Var(&r.reason, "reason", "Why the reboot is needed; kept on the node with the request")
	flags.BoolVar(&r.urgent, "urgent", false, "Go first, ignoring windows, blackouts, group order, back-off and minVersionAge")
	flags.BoolVar(&r.skipDrain, "skip-drain", false, "Evict nothing: pods go down with the host, whatever their disruption budgets")
	flags.StringVar(&r.typedVersion, "min-version", "", "Reboot only into an update, and keep the request until the node runs this `[OS/]VERSION` or a later one")
	flags.BoolVar(&r.wait, "wait", false, "Wait until the nodes are done")
	flags.DurationVar(&r.timeout, "timeout", 0, "How long --wait waits, such as 2h; 0 is no limit")
	_ = cmd.RegisterFlagCompletionFunc("min-version", connection.completeVersions) // the flag exists
	return cmd
}

func (r *request) check(cmd *cobra.Command) error {
	r.minVersion = protocol.ParseRelease(r.typedVersion)
	// An empty one is a script's unset variable, and must not become a plain reboot.
	switch {
	case cmd.Flags().Changed("min-version") && (!r.minVersion.Ordered() || !protocol.ReadUserAnnotation("", map[string]string{"": r.minVersion.String()}, nil).Set):
		return fmt.Errorf("--min-version %q is not a version; give one such as flatcar/4593.2.5 or ubuntu/6.8.0-101", protocol.Unquote(r.typedVersion))
	case r.timeout > 0 && !r.wait:
		return errors.New("--timeout needs --wait; a request itself never expires")
	}
	return checkTimeout(r.timeout)
}

func (r *request) run(e *errand) error {
	ctx := e.cmd.Context()
	nodes, err := e.find(ctx, r.targets)
	if err != nil {
		return err
	}
	found := len(nodes)
	if len(r.names) == 0 {
		if nodes = slices.DeleteFunc(nodes, func(node *state.Node) bool { return !takesTurns(node) }); len(nodes) == 0 {
			return r.matchesNothing()
		}
	}
	unmanaged := found - len(nodes)
	nodes, otherOS, err := r.leaveOutOtherOSes(nodes)
	if err != nil {
		return err
	}
	// The roll starts at the first write, so the writes keep to the policy's order.
	order, _ := e.storedPolicy(ctx) // the requests stand whether or not it can be read
	slices.SortStableFunc(nodes, func(a, b *state.Node) int { return admission.Position(&order, a) - admission.Position(&order, b) })
	if err := e.editNodes(nodes, r.edit); err != nil {
		return err
	}
	if unmanaged > 0 {
		e.note("Left out %s that Rota does not manage.", counted(unmanaged, "node"))
	}
	if len(otherOS) > 0 {
		e.note("Left out %s of another OS than %s is for: %s.", counted(len(otherOS), "node"), r.minVersion, strings.Join(otherOS, ", "))
	}
	if r.skipDrain {
		e.note("Nothing is evicted: pods go down with their hosts, whatever their disruption budgets.")
	}
	e.noteIdleness()
	if !r.wait || e.receipt.DryRun {
		e.note("Each requested node is rebooted in its turn. To follow: kubectl rota status --watch")
		e.note("To withdraw a request: kubectl rota cancel NODE")
		return nil
	}
	progress := e.cmd.OutOrStdout()
	if e.format.forPrograms() {
		progress = e.cmd.ErrOrStderr()
	}
	var names []string
	for _, node := range e.receipt.Nodes {
		if node.Message != nodeDeleted {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return waitFor(ctx, e.cluster, progress, scope{names: names}, r.timeout)
}

func (r *request) edit(node *state.Node) ([]string, error) {
	if !takesTurns(node) {
		return nil, notOptedIn(node.Name)
	}
	if report := node.Report; r.minVersion.Version != "" && report != nil && report.BootID == node.BootID {
		if _, ok := report.Running().Compare(r.minVersion); !ok {
			return nil, incomparable(node, r.minVersion)
		} else if node.Runs(r.minVersion) {
			return []string{fmt.Sprintf("already runs %s, so nothing changed", report.Version)}, nil
		}
	}

	before, earlier := node.Edit(), node.UserAnnotation(protocol.KeyRequest)
	if r.reason.replaces(earlier) {
		setWish(node, protocol.KeyRequest, r.reason.or("requested with kubectl rota"))
	}
	terms, dropped := r.setTerms(node)
	clauses := []string{"reboot requested" + protocol.Parenthesize(terms)}
	if earlier.Set && differs(before, node) {
		clauses[0] = "request updated" + protocol.Parenthesize(terms)
	} else if earlier.Set {
		clauses[0] = "already requested" + protocol.Parenthesize(earlier.Text) + ", so nothing changed"
	}
	if len(dropped) > 0 {
		clauses = append(clauses, "removed the earlier "+strings.Join(dropped, ", "))
	}
	return append(clauses, r.outlook(node)...), nil
}

func (r *request) setTerms(node *state.Node) (terms string, dropped []string) {
	var set []string
	for _, term := range []struct {
		key, value, words string
		wanted            bool
	}{
		{protocol.KeyUrgent, "true", "urgent", r.urgent},
		{protocol.KeySkipDrain, "true", "no drain", r.skipDrain},
		{protocol.KeyMinVersion, r.minVersion.String(), "until it runs " + r.minVersion.String(), r.minVersion.Version != ""},
	} {
		if term.wanted {
			setWish(node, term.key, term.value)
			set = append(set, term.words)
		} else {
			dropped = append(dropped, dropWishes(node, term.key)...)
		}
	}
	return strings.Join(set, ", "), dropped
}

// outlook says what a person might not expect of this node's request.
func (r *request) outlook(node *state.Node) []string {
	clauses := mentionHold(node)
	// These have no flag, so someone set them by hand for the coming turn.
	for _, key := range []string{protocol.KeySkipPods, protocol.KeyKeepCordoned} {
		if node.UserAnnotation(key).Set {
			clauses = append(clauses, key+" applies")
		}
	}
	mode, _ := node.Mode()
	switch stride := strideOf(node); {
	case node.Report == nil:
		clauses = append(clauses, "it waits for its agent, which has not reported yet")
	case r.minVersion.Version != "" && mode == protocol.ModeFrozen && node.Report.Need == "" && node.Report.Can(protocol.CanFreeze):
		clauses = append(clauses, "it is frozen, and fetches no update until: kubectl rota opt-in "+node.Name)
	case stride == strideNone && node.Cordoned:
		clauses = append(clauses, "someone cordoned it, and it stays cordoned")
	case stride >= strideGranted && r.minVersion.Version == "" && (node.Turn.Request == nil || *node.Turn.Request != node.UserAnnotation(protocol.KeyRequest).Text):
		clauses = append(clauses, "its present turn is past the grant, so it gets another")
	}
	return clauses
}
