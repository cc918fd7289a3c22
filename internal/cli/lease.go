package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/rota/rota/internal/protocol"
)

// leaseRetry outlasts the burst of writes with which a turn starts or ends.
var leaseRetry = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}

// A leaseEdit is what a command makes of the reboot Lease's annotations.
type leaseEdit struct {
	// value is the new one of the command's key; an empty one removes it.
	value string
	// lines say what was done, and what happens next.
	lines []string
}

// editLease sets one annotation by compare-and-swap, deciding anew after each conflict.
func (c connection) editLease(cmd *cobra.Command, key string, decide func(annotations map[string]string) (leaseEdit, error)) error {
	cluster, err := c.open()
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	var edit leaseEdit
	var paused bool
	err = retry.RetryOnConflict(leaseRetry, func() error {
		lease, err := cluster.client.CoordinationV1().Leases(cluster.namespace).Get(ctx, protocol.RebootLease, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no Lease %s/%s, which the coordinator creates as it starts; install Rota, or name its namespace with --namespace",
				cluster.namespace, protocol.RebootLease)
		} else if err != nil {
			return fmt.Errorf("reading the reboot Lease: %w", err)
		}
		paused = protocol.ReadWish(protocol.KeyPaused, lease.Annotations, nil).Set
		if edit, err = decide(lease.Annotations); err != nil || edit.value == lease.Annotations[key] {
			return err
		}
		return cluster.annotateLease(ctx, lease.ResourceVersion, key, edit.value)
	})
	if err != nil {
		return err
	}
	for _, line := range edit.lines {
		say(cmd.OutOrStdout(), "%s", line)
	}
	if paused {
		say(cmd.OutOrStdout(), pausedNotice)
	}
	cluster.warnWithoutCoordinator(ctx, cmd.ErrOrStderr(), "nothing may act on this yet")
	return nil
}

func (c cluster) annotateLease(ctx context.Context, resourceVersion, key, value string) error {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	}
	annotations := map[string]*string{key: nil}
	if value != "" {
		annotations[key] = &value
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {resourceVersion, annotations}})
	if err != nil {
		return err
	}
	_, err = c.client.CoordinationV1().Leases(c.namespace).Patch(ctx, protocol.RebootLease, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("annotating the reboot Lease: %w", err)
	}
	return nil
}
