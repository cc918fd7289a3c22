package client

import (
	"context"
	"encoding/json"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// RebootLease reads the Lease that holds the slots and the state of the roll.
func (c Client) RebootLease(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := c.api.CoordinationV1().Leases(c.Namespace).Get(ctx, protocol.RebootLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Lease %s/%s, which the coordinator creates as it starts; install Rota, or name its namespace with --namespace",
			c.Namespace, protocol.RebootLease)
	} else if err != nil {
		return nil, fmt.Errorf("reading the reboot Lease: %w", err)
	}
	return lease, nil
}

// DecodeLease is for a command that needs all that the reboot Lease stores. It fails if any of that cannot be read.
func DecodeLease(object *coordinationv1.Lease) (*cluster.Lease, error) {
	lease := cluster.LeaseOf(object)
	if lease.Err != nil {
		return nil, fmt.Errorf("cannot read the reboot Lease: %w; see kubectl rota status", lease.Err)
	}
	return lease, nil
}

// EditLease sets the annotations of the reboot Lease that decide returns, and removes those
// whose value is empty. After a conflict it reads the Lease again, and calls decide again.
func (c Client) EditLease(ctx context.Context, decide func(*coordinationv1.Lease) (map[string]string, error)) (changed bool, err error) {
	err = retry.RetryOnConflict(conflictRetry, func() error {
		lease, err := c.RebootLease(ctx)
		if err != nil {
			return err
		}
		values, err := decide(lease)
		if err != nil {
			return err
		}
		changes := map[string]*string{}
		for key, value := range values {
			// An annotation with an empty value must be removed too, because an empty rota/paused still pauses.
			if stored, present := lease.Annotations[key]; value == "" && present {
				changes[key] = nil
			} else if value != stored {
				changes[key] = &value
			}
		}
		if changed = len(changes) > 0; !changed {
			return nil
		}
		noted := map[string]string{protocol.KeyActions: lease.Annotations[protocol.KeyActions]}
		if c.NoteAction(noted); c.Action != nil {
			changes[protocol.KeyActions] = new(noted[protocol.KeyActions])
		}
		return c.annotateLease(ctx, lease.ResourceVersion, changes)
	})
	return changed && err == nil, err
}

// annotateLease writes over any version of the Lease if resourceVersion is empty.
func (c Client) annotateLease(ctx context.Context, resourceVersion string, annotations map[string]*string) error {
	options, send := c.patchOptions()
	if !send {
		return nil
	}
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {resourceVersion, annotations}})
	if err != nil {
		return err
	}
	_, err = c.api.CoordinationV1().Leases(c.Namespace).Patch(ctx, protocol.RebootLease, types.MergePatchType, patch, options)
	if err != nil {
		return fmt.Errorf("annotating the reboot Lease: %w", err)
	}
	return nil
}

// RequestTestNotification asks the coordinator to send a test message to each target.
// The status of a target shows the id once that target has been tried.
func (c Client) RequestTestNotification(ctx context.Context, id string) error {
	return c.annotateLease(ctx, "", map[string]*string{protocol.KeyTestNotify: &id})
}
