// Package cli holds the commands and views of the kubectl plugin.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/protocol"
)

// maxLine bounds a line of output, well above any that Rota writes itself.
const maxLine = 2000

// Run carries out one command line, and returns the exit code.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand(version)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	faults := []error{err}
	if several, ok := errors.AsType[refusalsError](err); ok {
		faults = several
	}
	for _, fault := range faults {
		say(stderr, "error: %v", fault)
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return 1
}

func newRootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-rota",
		Short:         "See and steer the reboots that Rota gives to nodes in turn",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rota"},
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("kubectl-rota {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	connection := newConnection(root.PersistentFlags())
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Look:", []*cobra.Command{newStatusCommand(connection), newPlanCommand(connection), newWaitCommand(connection)}},
		{"Steer nodes:", []*cobra.Command{
			newRequestCommand(connection), newCancelCommand(connection), newHoldCommand(connection), newUnholdCommand(connection),
		}},
		{"Steer the roll:", []*cobra.Command{
			newPauseCommand(connection), newResumeCommand(connection), newApproveCommand(connection),
			newReleaseCommand(connection), newBlockCommand(connection), newUnblockCommand(connection),
		}},
		{"Set up:", []*cobra.Command{
			newOptInCommand(connection), newOptOutCommand(connection), newCheckConfigCommand(), newTestNotifyCommand(connection),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(&cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version",
		Example:           "  kubectl rota version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run:               func(cmd *cobra.Command, _ []string) { say(cmd.OutOrStdout(), "kubectl-rota %s", version) },
	})
	return root
}

// refusalsError is several faults, to be shown one to a line.
type refusalsError []error

func (r refusalsError) Error() string { return errors.Join(r...).Error() }

// say prints one line. Text from the cluster goes through it or through plain.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, plain(fmt.Sprintf(format, args...)))
}

func plain[Text ~string](text Text) Text {
	return Text(protocol.CleanTo(strings.ToValidUTF8(string(text), "?"), maxLine))
}
