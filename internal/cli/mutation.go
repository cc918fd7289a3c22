package cli

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/protocol"
)

// A mutation is one run of a command that changes the cluster. As text, its result is
// printed line by line as things happen. As JSON or YAML, it is printed at the end.
type mutation struct {
	client.Client
	cmd    *cobra.Command
	format render.Format
	result render.Result
	// reason is --reason, and now is the time of the command by the API server's clock.
	reason reasonFlag
	now    time.Time
}

// mutatingCommand adds --dry-run, --output and --reason to a command, and has it call run with an open client.
func (c connection) mutatingCommand(cmd *cobra.Command, run func(*mutation) error) *cobra.Command {
	m, dryRun := &mutation{cmd: cmd}, client.DryRunNone
	cmd.Flags().VarPF((*dryRunFlag)(&dryRun), "dry-run", "", "Print what would be done, and change nothing: none, client or server. With server, the API server also validates each write").
		NoOptDefVal = string(client.DryRunClient)
	cmd.Flags().Var(&m.reason, "reason", "Why you do this; kept in the history")
	addFormatFlag(cmd, &m.format, render.JSON, render.YAML)
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if m.Client, err = c.open(); err != nil {
			return err
		}
		check, err := m.NewLeaderCheck(cmd.Context())
		if err != nil {
			return err
		}
		m.now = check.Now().UTC().Truncate(time.Millisecond)
		m.Action = &protocol.ActionRecord{ID: "a-" + strings.ToLower(rand.Text()[:10]), Action: protocol.Command(cmd.Name()), Reason: string(m.reason), By: m.User(cmd.Context()), At: m.now}
		m.Action.Options = turnOptions(cmd)
		if cmd.Flags().Lookup("selector") == nil { // a node's record names that node
			m.Action.Target = strings.Join(args, " ")
		}
		m.DryRun, m.result.DryRun = dryRun, dryRun != client.DryRunNone
		if m.result.DryRun {
			m.printText("Dry run: nothing is changed. A real run would say:")
		}
		err = run(m)
		// Nodes that were changed before an error stay changed, so they are reported too.
		if m.format.MachineReadable() && (err == nil || len(m.result.Nodes) > 0) {
			if err := render.EncodeResult(cmd.OutOrStdout(), m.format, m.result); err != nil {
				return err
			}
		}
		return err
	}
	return cmd
}

// turnOptions lists, for the history, the flags of a command that shape a turn.
func turnOptions(cmd *cobra.Command) string {
	var options []string
	for _, name := range []string{"urgent", "skip-drain", "min-version"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Value.String() != flag.DefValue {
			options = append(options, strings.TrimSuffix(name+"="+flag.Value.String(), "=true"))
		}
	}
	return strings.Join(options, ", ")
}

// describeReason replaces the help of --reason, for a command that also stores it with what it sets.
func describeReason(cmd *cobra.Command, usage string) { cmd.Flags().Lookup("reason").Usage = usage }

func (m *mutation) printText(line string) {
	if !m.format.MachineReadable() {
		render.Line(m.cmd.OutOrStdout(), line)
	}
}

// note reports what was done to the cluster as a whole, or what happens next.
func (m *mutation) note(line string) {
	m.result.Notes = append(m.result.Notes, line)
	m.printText(line)
}

// noteNode reports what was done to one node.
func (m *mutation) noteNode(name string, changed bool, message string) {
	m.result.Nodes = append(m.result.Nodes, render.NodeResult{Name: name, Changed: changed, Message: message})
	m.result.Changed = m.result.Changed || changed
	m.printText(name + ": " + message)
}

// noteIfNotActedOn tells the user if a change has no effect yet, because Rota is paused or no coordinator is running.
func (m *mutation) noteIfNotActedOn() {
	if status, err := m.Status(m.cmd.Context()); err == nil && status.Paused {
		m.note("Rota is paused, so no turn starts until the pause is lifted.")
	}
	m.warnIfNoCoordinator(notActedOn)
}

// notActedOn is the usual consequence of there being no coordinator.
const notActedOn = "this may have no effect until a coordinator is running"

func (m *mutation) warnIfNoCoordinator(consequence string) {
	if err := m.CheckCoordinator(m.cmd.Context()); err != nil {
		render.Line(m.cmd.ErrOrStderr(), fmt.Sprintf("warning: %s: %v", consequence, err))
	}
}
