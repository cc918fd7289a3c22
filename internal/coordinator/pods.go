package coordinator

import (
	"context"
	"fmt"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/pkg/drain"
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
	var written *cluster.Pod
	var err error
	if write.Step == action.EvictOrphan {
		err = e.evictOrphan(ctx, write.Pod.Pod)
	} else if written, err = e.API.WritePod(ctx, write); err == nil {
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
	if err == nil {
		return readErr
	}
	return fmt.Errorf("%s on pod %s: %w", write.Step, write.Pod.Pod, classifyWriteError(err, readErr, unchanged))
}

// evictOrphan evicts a pod whatever the policy says of its kind, since its owner has been deleted, and would have taken it along.
func (e *Engine) evictOrphan(ctx context.Context, pod drain.Pod) error {
	if result := e.API.Evict(ctx, drain.Rules{EvictBare: true, EvictEmptyDir: true}, []drain.Pod{pod}); !result.Drained() {
		return result.Remaining[0].Err
	}
	return nil
}
