package lab

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/protocol"
)

// AddIdleNodes adds managed Nodes that have no host and no agent, only
// heartbeats and a report like that of the first node.
func (l *Lab) AddIdleNodes(ctx context.Context, count int) error {
	nodes, model := l.Client.CoreV1().Nodes(), l.Nodes[0]
	object, err := nodes.Get(ctx, model.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for i := range count {
		machine, boot := fmt.Sprintf("%032x", i+1), string(uuid.NewUUID())
		k := l.newKubelet(fmt.Sprintf("idle-%d", i+1), machine, map[string]string{protocol.KeyManaged: string(protocol.ModeManaged)})
		node := k.newNode(boot)
		own := strings.NewReplacer(model.Host.MachineID(), machine, model.Host.BootID(), boot)
		node.Annotations = map[string]string{protocol.KeyReport: own.Replace(object.Annotations[protocol.KeyReport])}
		if _, err := nodes.Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
		var beating context.Context
		beating, k.cancel = context.WithCancel(l.ctx)
		// As seldom as keeps a node Ready, since there may be a thousand.
		k.running.Go(func() { wait.JitterUntilWithContext(beating, k.heartbeat, 20*time.Second, 0.5, false) })
	}
	return nil
}
