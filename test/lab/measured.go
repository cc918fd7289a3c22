package lab

import (
	"context"
	"os"
	"path/filepath"
)

// auditPolicy records each request of Rota's two accounts, and a watch when it opens too.
const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [
	{"level": "Metadata", "userGroups": ["system:serviceaccounts:rota-system"]}]}`

// Measured describes a control plane for a benchmark.
type Measured struct {
	// AuditLog is the file in which the API server records Rota's requests.
	AuditLog string
	// Scenery leaves room for Nodes with no kubelet and for Deployments that only
	// look as if they ran: no Node goes Unknown, and StatefulSets alone get pods.
	Scenery bool
}

// StartMeasured is StartControlPlane for a benchmark.
func StartMeasured(ctx context.Context, m Measured) (*ControlPlane, error) {
	policy := m.AuditLog + ".policy"
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return nil, err
	}
	p := standInProfile()
	p.apiServerFlags = append(p.apiServerFlags, "--audit-policy-file="+policy, "--audit-log-path="+m.AuditLog)
	if m.Scenery {
		p.controllerFlags = []string{"--controllers=statefulset,daemonset,disruption,nodelifecycle", "--node-monitor-grace-period=24h"}
		p.env = []string{"GOGC=30"} // three of them hold every pod whole
	}
	return startControlPlane(ctx, p)
}

// EtcdSocket is where etcd listens.
func (cp *ControlPlane) EtcdSocket() string { return filepath.Join(cp.dir.path, "client:0") }

// Reboot takes the host down for the lab's downtime, as a person on it would.
func (n *Node) Reboot() { n.onShutdown() }

// SpareAgent lets the agent's process outlive the host's reboots, as no real one
// can, so that many turns add up in one process.
func (n *Node) SpareAgent() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.spareAgent = true
}
