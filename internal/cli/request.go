package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/admission"
)

const defaultRequest = "requested with kubectl rota"

// A request holds the arguments and flags of the request command.
type request struct {
	targets
	reason            reasonFlag
	typedVersion      string
	minVersion        protocol.Release // It is zero without --min-version.
	urgent, skipDrain bool
	waitFlags
}

func newRequestCommand(connection connection) *cobra.Command {
	var r request
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "request (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"reboot", "restart", "roll"},
		Short:      "Ask for nodes to be drained and rebooted, each in its turn",
		Long: `Ask for nodes to be drained and rebooted, each in its turn.

If a named node is unknown or not managed, no node is changed. A node that already
has a request reboots only once, with the flags of the new request: --urgent,
--skip-drain and --min-version never carry over from an earlier one.

For --min-version, give the OS version on Flatcar, and the kernel release (as
uname -r prints it) on other systems. A version belongs to one OS: with --all or
--selector, nodes that run another OS are left out, and listed.

With --wait, the exit codes are those of kubectl rota wait.`,
		Example: `  kubectl rota request worker-1 worker-2 --reason "new kernel arguments"
  kubectl rota request -l pool=gpu --dry-run
  kubectl rota request --all --reason "new token issuer" --wait
  kubectl rota request --all --urgent --min-version flatcar/4593.2.5 --wait --timeout 4h`,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return r.check(cmd) },
	}, r.run)
	r.addFlags(cmd, connection)
	flags := cmd.Flags()
	describeReason(cmd, "Why the reboot is needed; kept on the node with the request")
	flags.BoolVar(&r.urgent, "urgent", false, "Go first, ignoring windows, blackouts, group order, back-off, minVersionAge, the soak, room and the pods that ask to finish")
	flags.BoolVar(&r.skipDrain, "skip-drain", false, "Evict nothing: pods go down with the host, whatever their disruption budgets")
	flags.StringVar(&r.typedVersion, "min-version", "", "Reboot only into an update, and keep the request until the node runs this `[OS/]VERSION` or a later one")
	r.add(cmd, "Wait until the nodes are done")
	completeFlag(cmd, "min-version", connection.completeVersions)
	return cmd
}

func (r *request) check(cmd *cobra.Command) error {
	r.minVersion = protocol.ParseRelease(r.typedVersion)
	// An empty --min-version is refused: it is probably an unset variable in a script, and must not cause a plain reboot.
	if cmd.Flags().Changed("min-version") && (!r.minVersion.Ordered() || protocol.MeansUnset(r.minVersion.String())) {
		return fmt.Errorf("--min-version %q is not a version; give one such as flatcar/4593.2.5 or ubuntu/6.8.0-101", protocol.Unquote(r.typedVersion))
	}
	return r.waitFlags.check()
}

func (r *request) run(m *mutation) error {
	ctx := m.cmd.Context()
	r.reason, m.Action.Reason = m.reason, m.reason.or(defaultRequest)
	nodes, err := r.find(ctx, m.Client)
	if err != nil {
		return err
	}
	found := len(nodes)
	if len(r.Names) == 0 {
		if nodes = slices.DeleteFunc(nodes, func(node *cluster.Node) bool { return !takesTurns(node) }); len(nodes) == 0 {
			return r.noMatchError()
		}
	}
	unmanaged := found - len(nodes)
	nodes, otherOS, err := r.filterByOS(nodes)
	if err != nil {
		return err
	}
	// Write the requests in the policy's order, because the roll starts as soon as the first is written.
	order, _ := m.Policy(ctx) // If the policy cannot be read, the default order will do.
	slices.SortStableFunc(nodes, func(a, b *cluster.Node) int { return admission.Position(&order, a) - admission.Position(&order, b) })
	names, err := m.editNodes(nodes, r.edit)
	if err != nil {
		return err
	}
	if unmanaged > 0 {
		m.note(fmt.Sprintf("Left out %s that Rota does not manage.", phrase.Count(unmanaged, "node")))
	}
	if len(otherOS) > 0 {
		m.note(fmt.Sprintf("Left out %s, because %s is a version of another OS: %s.", phrase.Count(len(otherOS), "node"), r.minVersion, strings.Join(otherOS, ", ")))
	}
	if r.skipDrain {
		m.note("Nothing is evicted: pods go down with their hosts, whatever their disruption budgets.")
	}
	m.noteIfNotActedOn()
	if !r.wait || m.result.DryRun {
		m.note("Each requested node is rebooted in its turn. To follow: kubectl rota status --watch")
		m.note("To withdraw a request: kubectl rota cancel NODE")
		return nil
	}
	return m.waitFor(names, r.timeout, rebootsDone)
}

// edit is the request's nodeEdit.
func (r *request) edit(node *cluster.Node) ([]string, error) {
	if !takesTurns(node) {
		return nil, notManagedError(node.Name)
	}
	if report := node.Report; r.minVersion.Version != "" && report != nil && report.BootID == node.BootID {
		if _, ok := report.Running().Compare(r.minVersion); !ok {
			return nil, incomparableError(node, r.minVersion)
		} else if node.Runs(r.minVersion) {
			return []string{fmt.Sprintf("already runs %s, so nothing changed", report.Version)}, nil
		}
	}

	before, earlier := node.Edit(), node.UserAnnotation(protocol.KeyRequest)
	if r.reason.replaces(earlier) {
		setUserAnnotation(node, protocol.KeyRequest, r.reason.or(defaultRequest))
	}
	options, dropped := r.setOptions(node)
	clauses := []string{"reboot requested" + protocol.Parenthesize(options)}
	if earlier.Set && client.Differs(before, node) {
		clauses[0] = "request updated" + protocol.Parenthesize(options)
	} else if earlier.Set {
		clauses[0] = "already requested" + protocol.Parenthesize(earlier.Text) + ", so nothing changed"
	}
	if len(dropped) > 0 {
		clauses = append(clauses, "removed the earlier "+strings.Join(dropped, ", "))
	}
	return append(clauses, r.caveats(node)...), nil
}

// setOptions sets the annotations that the flags ask for, and removes those left by an earlier request.
// It returns a description of the former, and the keys of the latter.
func (r *request) setOptions(node *cluster.Node) (options string, dropped []string) {
	var set []string
	for _, option := range []struct {
		key, value, words string
		wanted            bool
	}{
		{protocol.KeyUrgent, "true", "urgent", r.urgent},
		{protocol.KeySkipDrain, "true", "no drain", r.skipDrain},
		{protocol.KeyMinVersion, r.minVersion.String(), "until it runs " + r.minVersion.String(), r.minVersion.Version != ""},
	} {
		if option.wanted {
			setUserAnnotation(node, option.key, option.value)
			set = append(set, option.words)
		} else {
			dropped = append(dropped, removeUserAnnotations(node, option.key)...)
		}
	}
	return strings.Join(set, ", "), dropped
}

// caveats lists what the user might not expect of this node's request.
func (r *request) caveats(node *cluster.Node) []string {
	clauses := holdClauses(node)
	// These have no flag, so someone set them by hand for the coming turn.
	for _, key := range []string{protocol.KeySkipPods, protocol.KeyKeepCordoned} {
		if node.UserAnnotation(key).Set {
			clauses = append(clauses, key+" applies")
		}
	}
	mode, _ := node.Mode()
	switch progress := progressOf(node); {
	case node.Report == nil:
		clauses = append(clauses, "it waits for its agent, which has not reported yet")
	case r.minVersion.Version != "" && mode == protocol.ModeFrozen && node.Need() == "" && node.Report.Can(protocol.CanFreeze):
		clauses = append(clauses, "it is frozen, so it downloads no update; to unfreeze it: kubectl rota opt-in "+node.Name)
	case node.WantsMaintenance():
		clauses = append(clauses, "it is drained for a repair, and gets its turn after that")
	case progress == noTurn && node.Cordoned:
		clauses = append(clauses, "someone cordoned it, and it stays cordoned")
	case progress >= granted && r.minVersion.Version == "" && (node.Turn.Request == nil || *node.Turn.Request != node.UserAnnotation(protocol.KeyRequest).Text):
		clauses = append(clauses, "its current reboot was granted before this request, so it will be rebooted again")
	}
	return clauses
}
