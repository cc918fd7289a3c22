package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/protocol"
)

func newTestNotifyCommand(connection connection) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "test-notify",
		Short:   "Have the coordinator send a test message to each notification target",
		Example: "  kubectl rota test-notify",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return checkTimeout(timeout) },
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := connection.open()
			if err != nil {
				return err
			}
			return testNotify(cmd.Context(), c, cmd.OutOrStdout(), timeout)
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "How long to wait for the targets' answers; 0 is no limit")
	return cmd
}

// testNotify has the coordinator send the message, because the targets must be reachable from its network, not the user's.
func testNotify(ctx context.Context, c client.Client, out io.Writer, timeout time.Duration) error {
	if err := c.CheckCoordinator(ctx); err != nil {
		return err
	}
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if len(status.Notify) == 0 {
		return fmt.Errorf("the policy names no target for notifications; store each URL in Secret %s, and list its key under notify in the policy", protocol.NotifySecret)
	}
	id := rand.Text()
	if err := c.RequestTestNotification(ctx, id); err != nil {
		return err
	}
	untested := func(target protocol.TargetStatus) bool { return target.Tested != id }
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err = wait.PollUntilContextCancel(ctx, fastPoll, false, func(ctx context.Context) (bool, error) {
		latest, err := c.Status(ctx)
		if len(latest.Notify) > 0 { // A new leader's first status may not list the targets yet.
			status = latest
		}
		return !slices.ContainsFunc(status.Notify, untested), err
	})
	if err != nil && !wait.Interrupted(err) {
		return err
	}
	var failures []error
	for _, target := range status.Notify {
		switch {
		case untested(target):
			failures = append(failures, fmt.Errorf("%s: no answer within %s; it may still be retrying an earlier message", target.Name, timeout))
		case target.Problem != "":
			failures = append(failures, errors.New(target.Name+": "+target.Problem))
		default:
			render.Line(out, fmt.Sprintf("%s: sent", target.Name))
		}
	}
	if len(failures) > 0 {
		return multiError(failures)
	}
	return nil
}
