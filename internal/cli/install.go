package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
)

// isInstalled looks in every namespace before it says no: taking a wrong
// --namespace for an uninstall would undo the turns of a live coordinator.
func (c cluster) isInstalled(ctx context.Context) (bool, error) {
	if c.checkCoordinator(ctx) == nil {
		return true, nil
	}
	pulse, err := c.newPulse(ctx)
	if err != nil {
		return false, err
	}
	deployments, err := c.client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + coordinatorName})
	if err != nil {
		return false, fmt.Errorf("cannot tell whether Rota is installed: %w", err)
	}
	leases, err := c.client.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + protocol.LeaderLease})
	if err != nil {
		return false, fmt.Errorf("cannot tell whether Rota is installed: %w", err)
	}
	var namespaces []string
	for _, deployment := range deployments.Items {
		namespaces = append(namespaces, deployment.Namespace)
	}
	for _, lease := range leases.Items {
		if fresh := *pulse; fresh.judge(lease.Spec).absence == "" {
			namespaces = append(namespaces, lease.Namespace)
		}
	}
	if len(namespaces) > 0 && !slices.Contains(namespaces, c.namespace) {
		return false, fmt.Errorf("nothing changed: Rota is installed in namespace %s, not %s; add --namespace %[1]s", namespaces[0], c.namespace)
	}
	return len(namespaces) > 0, nil
}

// labelWriter names who last set rota/managed on a node, if the API can tell.
func (c cluster) labelWriter(ctx context.Context, name string) string {
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	for _, entry := range node.ManagedFields {
		var fields struct {
			Metadata struct {
				Labels map[string]json.RawMessage `json:"f:labels"`
			} `json:"f:metadata"`
		}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Metadata.Labels["f:"+protocol.KeyManaged] != nil {
			return entry.Manager
		}
	}
	return ""
}

func byHand(writer string) bool { return writer == "" || strings.HasPrefix(writer, "kubectl") }

func whereToChange(writer string) string {
	switch {
	case strings.Contains(writer, "kops"):
		return "remove it from nodeLabels with kops edit instancegroup, and apply that"
	case writer == "kubelet":
		return "remove it from kubelet's --node-labels"
	case byHand(writer):
		return "find the person or script that sets it"
	}
	return "remove it from the manifests or settings that " + writer + " applies"
}
