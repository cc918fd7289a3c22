package lab

// This file serves Options.Shipped, with which a person can apply the manifests over the lab's own install.

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/rota/rota/internal/protocol"
)

// A fieldManager is the name under which the API server records who set a field.
type fieldManager string

const (
	labManager fieldManager = "lab"
	// kubectlManager is that of `kubectl apply --server-side`, which therefore meets no conflict with what it owns.
	kubectlManager fieldManager = "kubectl"
)

func (m fieldManager) options() metav1.ApplyOptions {
	return metav1.ApplyOptions{FieldManager: string(m), Force: true}
}

// otherManifests are the rest of what `make manifests` renders, besides manifests.
var otherManifests = []string{
	"namespace/quota.yaml", "daemonset/daemonset.yaml", "coordinator/viewer.yaml", "coordinator/deployment.yaml",
}

// FillPolicy sets the policy if it is empty, as the manifests leave it, and reports whether it did.
// A later apply of the manifests empties it again without a conflict.
func (cp *ControlPlane) FillPolicy(ctx context.Context, policy string) (bool, error) {
	configMaps := cp.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace)
	stored, err := configMaps.Get(ctx, protocol.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if text, set := stored.Data[protocol.ConfigKey]; !set || text != "" {
		return false, nil
	}
	// The resourceVersion keeps this from replacing a policy that someone has just written.
	config := corev1ac.ConfigMap(stored.Name, stored.Namespace).WithResourceVersion(stored.ResourceVersion).
		WithData(map[string]string{protocol.ConfigKey: policy})
	_, err = configMaps.Apply(ctx, config, kubectlManager.options())
	return err == nil, err
}

// followAgentPod keeps the agent in step with its pod until the lab closes. The shipped DaemonSet replaces that pod
// when its image changes, and removes it when the node is opted out. Either ends the token that the agent has.
func (n *Node) followAgentPod() {
	wait.UntilWithContext(n.lab.ctx, func(ctx context.Context) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if !n.down && ctx.Err() == nil {
			_ = n.matchAgentPod(ctx) // The next round tries again.
		}
	}, 500*time.Millisecond)
}

// matchAgentPod runs an agent for the node's agent pod, or none if there is no such pod.
func (n *Node) matchAgentPod(ctx context.Context) error {
	pods, err := n.lab.agentPods(ctx, n.Name)
	switch {
	case err != nil:
		return err
	case len(pods) == 0:
		n.killAgent()
	case n.agent == nil || !n.agent.Running() || n.agentPod != pods[0].UID:
		return n.startAgent(ctx, &pods[0])
	}
	return nil
}
