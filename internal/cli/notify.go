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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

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
			return c.testNotify(cmd.Context(), cmd.OutOrStdout(), timeout)
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "How long to wait for the targets' answers; 0 is no limit")
	return cmd
}

// testNotify goes through the coordinator, since its network is the one that counts.
func (c cluster) testNotify(ctx context.Context, out io.Writer, timeout time.Duration) error {
	if err := c.checkCoordinator(ctx); err != nil {
		return err
	}
	status, err := c.status(ctx)
	if err != nil {
		return err
	}
	if len(status.Notify) == 0 {
		return fmt.Errorf("the policy names no target; list keys of Secret %s under notify", protocol.NotifySecret)
	}
	id := rand.Text()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, protocol.KeyTestNotify, id)
	if _, err := c.client.CoordinationV1().Leases(c.namespace).Patch(ctx, protocol.RebootLease, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("asking for a test message: %w", err)
	}
	untested := func(target protocol.TargetStatus) bool { return target.Tested != id }
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err = wait.PollUntilContextCancel(ctx, quickLook, false, func(ctx context.Context) (bool, error) {
		latest, err := c.status(ctx)
		if len(latest.Notify) > 0 { // a new leader's first status may name no target yet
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
			say(out, "%s: sent", target.Name)
		}
	}
	if len(failures) > 0 {
		return refusalsError(failures)
	}
	return nil
}
