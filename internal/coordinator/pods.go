package coordinator

import (
	"context"
	"fmt"

	"github.com/rota/rota/internal/rollout/action"
)

// writePod reads the Node live first, since the write has no precondition on it. Otherwise a coordinator
// whose cache has not shown a drain yet could put back a pod that another is about to evict.
func (e *Engine) writePod(ctx context.Context, write action.WritePod) error {
	if err := e.readNode(ctx, write.Pod.Node); err != nil {
		return err
	}
	if node := e.Snapshot.Node(write.Pod.Node); node != nil && node.ResourceVersion != write.NodeVersion {
		return ErrConflict
	}
	written, err := e.API.WritePod(ctx, write)
	if err == nil {
		e.Snapshot.Pods.Put(written)
		return nil
	}
	pod, readErr := e.API.GetPod(ctx, write.Pod.Key())
	if pod != nil {
		e.Snapshot.Pods.Put(pod)
	} else if readErr == nil {
		e.Snapshot.Pods.Delete(write.Pod.Key())
	}
	unchanged := pod != nil && pod.ResourceVersion == write.Pod.ResourceVersion
	return fmt.Errorf("%s on pod %s: %w", write.Step, write.Pod.Pod, classifyWriteError(err, readErr, unchanged))
}
