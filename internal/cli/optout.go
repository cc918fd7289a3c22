package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func newOptOutCommand(connection connection) *cobra.Command {
	var t targets
	var timeout time.Duration
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "opt-out (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"unmanage", "disable", "restore", "uninstall"},
		Short:      "Stop managing nodes, and undo Rota's changes to them and their hosts",
		Long: `Stop managing nodes, and undo Rota's changes to them and their hosts.

It sets rota/managed=restore, waits for any turn to end and for the agent to
unmask what Rota masked, and then removes the label, the rota/ keys and the
taint. The host then reboots itself again. If it is interrupted, run it again.

If Rota has already been uninstalled, it undoes the changes that are recorded on
each Node, such as a cordon, and prints the commands that restore the hosts.

Exit codes: 0 done, 1 an error, 2 a person is needed, 3 timed out.`,
		Example: `  kubectl rota opt-out worker-1
  kubectl rota opt-out --all   # before uninstalling`,
		PreRunE: func(*cobra.Command, []string) error { return checkTimeout(timeout) },
	}, func(m *mutation) error {
		o := optOutRun{mutation: m, pending: map[string]*optOutNode{}}
		return o.run(t, timeout)
	})
	t.addFlags(cmd, connection)
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Minute, "How long to wait for turns and agents; 0 is no limit")
	return cmd
}
