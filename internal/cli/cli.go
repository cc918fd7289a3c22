// Package cli holds the commands of the kubectl plugin. They read and edit the cluster
// through package client, and print through package render. Package optout has the
// decisions of the opt-out command. None of those three imports another, or this one.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/render"
)

// Run executes one command line, and returns the exit code.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand(version)
	root.SetArgs(append([]string{}, args...)) // The slice must not be nil, or cobra reads os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	errs := []error{err}
	if several, ok := errors.AsType[multiError](err); ok {
		errs = several
	}
	for _, err := range errs {
		render.Line(stderr, fmt.Sprintf("error: %v", err))
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return 1
}

func newRootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-rota",
		Short:         "Inspect and control the node reboots that Rota coordinates",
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
		{"Inspect:", []*cobra.Command{newStatusCommand(connection), newPlanCommand(connection), newVersionsCommand(connection), newHistoryCommand(connection), newWaitCommand(connection)}},
		{"Control nodes:", []*cobra.Command{
			newRequestCommand(connection), newCancelCommand(connection), newHoldCommand(connection), newUnholdCommand(connection),
			newDrainCommand(connection), newUndrainCommand(connection),
		}},
		{"Control the roll:", []*cobra.Command{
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
		Run: func(cmd *cobra.Command, _ []string) {
			render.Line(cmd.OutOrStdout(), fmt.Sprintf("kubectl-rota %s", version))
		},
	})
	return root
}
