package client

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
)

// EndSurges gives each surged pod of a node back to its ReplicaSet, as the coordinator would have. If that
// has been deleted, it deletes the pod, as the garbage collector would have.
func (c Client) EndSurges(ctx context.Context, node string) error {
	options, send := c.patchOptions()
	if !send {
		return nil
	}
	list, err := c.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return fmt.Errorf("looking for surged pods on node %s: %w", node, err)
	}
	for i := range list.Items {
		if pod := cluster.PodOf(&list.Items[i]); pod.Active && pod.Annotations().Surged != nil {
			if err := c.endSurge(ctx, pod, options); err != nil {
				return fmt.Errorf("giving pod %s back to its ReplicaSet: %w", pod.Pod, err)
			}
		}
	}
	return nil
}

func (c Client) endSurge(ctx context.Context, pod *cluster.Pod, options metav1.PatchOptions) error {
	pods, surged := c.api.CoreV1().Pods(pod.Namespace), pod.Annotations().Surged
	if !pod.Annotations().Adopted {
		set, err := c.api.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, surged.ReplicaSet, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && (set.UID != pod.Owner.UID || set.DeletionTimestamp != nil) {
			return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{DryRun: options.DryRun, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
		} else if err != nil {
			return err
		}
	}
	patch, err := cluster.PodPatch(pod, cmp.Or(pod.Labels[cluster.HashLabel], surged.Hash), nil)
	if err == nil {
		_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, options)
	}
	return err
}
