package cli

import (
	"context"
	"encoding/json"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/rota/rota/internal/protocol"
)

// A leaseEdit is what a command makes of the reboot Lease's annotations.
type leaseEdit struct {
	// value is the new one of the command's key; an empty one removes it.
	value string
	// lines say what was done, and what happens next.
	lines []string
}

func (c cluster) rebootLease(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := c.client.CoordinationV1().Leases(c.namespace).Get(ctx, protocol.RebootLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Lease %s/%s, which the coordinator creates as it starts; install Rota, or name its namespace with --namespace",
			c.namespace, protocol.RebootLease)
	} else if err != nil {
		return nil, fmt.Errorf("reading the reboot Lease: %w", err)
	}
	return lease, nil
}

// editLease sets one annotation by compare-and-swap, deciding anew after each conflict.
func (e *errand) editLease(key string, decide func(*coordinationv1.Lease) (leaseEdit, error)) error {
	var edit leaseEdit
	err := retry.RetryOnConflict(conflictRetry, func() error {
		lease, err := e.rebootLease(e.cmd.Context())
		if err != nil {
			return err
		}
		if edit, err = decide(lease); err != nil {
			return err
		}
		// An empty value is still a pause.
		if stored, had := lease.Annotations[key]; edit.value == stored && (!had || stored != "") {
			e.receipt.Changed = false
			return nil
		}
		e.receipt.Changed = true
		return e.annotateLease(lease.ResourceVersion, key, edit.value)
	})
	if err != nil {
		return err
	}
	for _, line := range edit.lines {
		e.note("%s", line)
	}
	return nil
}

func (e *errand) annotateLease(resourceVersion, key, value string) error {
	options, send := e.patchOptions()
	if !send {
		return nil
	}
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
	_, err = e.client.CoordinationV1().Leases(e.namespace).Patch(e.cmd.Context(), protocol.RebootLease, types.MergePatchType, patch, options)
	if err != nil {
		return fmt.Errorf("annotating the reboot Lease: %w", err)
	}
	return nil
}
