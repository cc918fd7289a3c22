package client

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
)

const coordinatorName = "rota-coordinator"

// IsInstalled reports whether Rota is installed in the client's namespace, and fails if
// it is installed in another. Mistaking a wrong --namespace for an uninstall would
// make opt-out undo the turns of a running coordinator.
func (c Client) IsInstalled(ctx context.Context) (bool, error) {
	if c.CheckCoordinator(ctx) == nil {
		return true, nil
	}
	check, err := c.NewLeaderCheck(ctx)
	if err != nil {
		return false, err
	}
	deployments, err := c.api.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + coordinatorName})
	if err != nil {
		return false, fmt.Errorf("cannot tell whether Rota is installed: %w", err)
	}
	leases, err := c.api.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + protocol.LeaderLease})
	if err != nil {
		return false, fmt.Errorf("cannot tell whether Rota is installed: %w", err)
	}
	var namespaces []string
	for _, deployment := range deployments.Items {
		namespaces = append(namespaces, deployment.Namespace)
	}
	for _, lease := range leases.Items {
		// Use a copy, because a check remembers the renewals of one Lease.
		if fresh := *check; fresh.leaderOf(lease.Spec).Absent == nil {
			namespaces = append(namespaces, lease.Namespace)
		}
	}
	if len(namespaces) > 0 && !slices.Contains(namespaces, c.Namespace) {
		return false, fmt.Errorf("nothing changed: Rota is installed in namespace %s, not %s; add --namespace %[1]s", namespaces[0], c.Namespace)
	}
	return len(namespaces) > 0, nil
}
