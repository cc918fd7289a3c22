package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// fieldManager names the plugin in managedFields, whatever its file is called.
	fieldManager = "kubectl-rota"
	pausedNotice = "Rota is paused, so no turn starts until the pause is lifted."
)

// A receipt is what a command that changes things did. It is also its JSON.
type receipt struct {
	DryRun  bool          `json:"dryRun"`
	Changed bool          `json:"changed"`
	Nodes   []nodeReceipt `json:"nodes,omitempty"`
	Notes   []string      `json:"notes,omitempty"`
}

type nodeReceipt struct {
	Name    string `json:"name"`
	Changed bool   `json:"changed"`
	Message string `json:"message"`
}

// An errand is one run of a command that changes things.
type errand struct {
	cluster
	cmd     *cobra.Command
	dryRun  dryRun
	format  format
	receipt receipt
}

// errandCommand gives a command --dry-run and --output, and has it run on a cluster.
func (c connection) errandCommand(cmd *cobra.Command, run func(*errand) error) *cobra.Command {
	e := &errand{cmd: cmd, dryRun: dryRunNone}
	cmd.Flags().VarPF(&e.dryRun, "dry-run", "", "Say what would be done, and change nothing: none, client, or server to have the writes checked too").
		NoOptDefVal = string(dryRunClient)
	addFormatFlag(cmd, &e.format, formatJSON, formatYAML)
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if e.cluster, err = c.open(); err != nil {
			return err
		}
		if e.receipt.DryRun = e.dryRun != dryRunNone; e.receipt.DryRun && !e.format.forPrograms() {
			say(cmd.OutOrStdout(), "Dry run: nothing is changed. A real run would say:")
		}
		err = run(e)
		// What was done before a failure stands, so it is told too.
		if e.format.forPrograms() && (err == nil || len(e.receipt.Nodes) > 0) {
			scrub(&e.receipt)
			if err := e.format.encode(cmd.OutOrStdout(), e.receipt); err != nil {
				return err
			}
		}
		return err
	}
	return cmd
}

// note says what was done to the cluster as a whole, or what happens next.
func (e *errand) note(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	e.receipt.Notes = append(e.receipt.Notes, line)
	if !e.format.forPrograms() {
		say(e.cmd.OutOrStdout(), "%s", line)
	}
}

func (e *errand) noteNode(node nodeReceipt) {
	e.receipt.Nodes = append(e.receipt.Nodes, node)
	e.receipt.Changed = e.receipt.Changed || node.Changed
	if !e.format.forPrograms() {
		say(e.cmd.OutOrStdout(), "%s: %s", node.Name, node.Message)
	}
}

// noteIdleness says what would keep a change from being acted on.
func (e *errand) noteIdleness() {
	if status, err := e.status(e.cmd.Context()); err == nil && status.Paused {
		e.note(pausedNotice)
	}
	e.warnIfUnattended()
}

func (e *errand) warnIfUnattended() {
	e.warnWithoutCoordinator(e.cmd.Context(), e.cmd.ErrOrStderr(), "nothing may act on this yet")
}

// patchOptions reports false if the write is not to be sent at all.
func (e *errand) patchOptions() (options metav1.PatchOptions, send bool) {
	options.FieldManager = fieldManager
	if e.dryRun == dryRunServer {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options, e.dryRun != dryRunClient
}

// dryRun is a value of --dry-run.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

func (d *dryRun) String() string { return string(*d) }
func (*dryRun) Type() string     { return "string" }

func (d *dryRun) Set(typed string) error {
	switch value := dryRun(strings.ToLower(typed)); value {
	case dryRunNone, dryRunClient, dryRunServer:
		*d = value
	case "true":
		*d = dryRunClient
	case "false":
		*d = dryRunNone
	default:
		return errors.New("use none, client or server")
	}
	return nil
}
