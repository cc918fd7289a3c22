package replacement

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
)

var errNotReplaced = errors.New("nothing would replace the pod")

// predict builds the pod that the owner would create in place of this one. It reuses the old pod's
// name, so that the text of a refusal is the same each time.
func predict(ctx context.Context, client API, pod *cluster.Pod) (*corev1.Pod, error) {
	switch pod.Owner.Kind {
	case cluster.KindReplicaSet:
		set, err := getLive(ctx, client.Apps.ReplicaSets(pod.Namespace).Get, pod.Owner.Name, pod.Owner.UID)
		if err != nil {
			return nil, err
		}
		return fromTemplate(pod, "apps", set.Spec.Template), nil
	case cluster.KindJob:
		job, err := getLive(ctx, client.Batch.Jobs(pod.Namespace).Get, pod.Owner.Name, pod.Owner.UID)
		if err != nil {
			return nil, err
		}
		return fromTemplate(pod, "batch", job.Spec.Template), nil
	case cluster.KindStatefulSet:
		set, err := getLive(ctx, client.Apps.StatefulSets(pod.Namespace).Get, pod.Owner.Name, pod.Owner.UID)
		if err != nil {
			return nil, err
		}
		if ordinal := pod.Name[strings.LastIndex(pod.Name, "-")+1:]; !keepsOldRevision(set, ordinal) {
			return fromStatefulSet(pod, set, ordinal), nil
		}
	default:
	}
	running, err := getLive(ctx, client.Core.Pods(pod.Namespace).Get, pod.Name, pod.UID)
	if err != nil {
		return nil, err
	}
	return fromRunning(running)
}

// getLive reads an object from the API server. It returns errNotReplaced if the object is deleted,
// is being deleted, or has another UID.
func getLive[Object metav1.Object](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (Object, error),
	name string, uid types.UID,
) (Object, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) ||
		err == nil && (object.GetUID() != uid || object.GetDeletionTimestamp() != nil) {
		return object, errNotReplaced
	}
	return object, err
}

func fromTemplate(pod *cluster.Pod, group string, template corev1.PodTemplateSpec) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, GenerateName: pod.Owner.Name + "-",
			Labels: template.Labels, Annotations: template.Annotations,
			// blockOwnerDeletion is left out, because some clusters allow it only with permissions
			// on the owner.
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: group + "/v1",
				Kind:       string(pod.Owner.Kind), Name: pod.Owner.Name, UID: pod.Owner.UID, Controller: new(true),
			}},
		},
		Spec: template.Spec,
	}
}

// keepsOldRevision reports whether the pod is below the StatefulSet's rolling-update partition, so
// that its replacement does not use the current template.
func keepsOldRevision(set *appsv1.StatefulSet, ordinal string) bool {
	update := set.Spec.UpdateStrategy.RollingUpdate
	index, err := strconv.Atoi(ordinal)
	if set.Spec.Ordinals != nil {
		index -= int(set.Spec.Ordinals.Start)
	}
	return err == nil && update != nil && update.Partition != nil && index < int(*update.Partition)
}

func fromStatefulSet(pod *cluster.Pod, set *appsv1.StatefulSet, ordinal string) *corev1.Pod {
	next := fromTemplate(pod, "apps", set.Spec.Template)
	next.Spec.Hostname, next.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	next.Labels = labels.Merge(next.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel:  pod.Name,
		appsv1.PodIndexLabel:            ordinal,
		appsv1.StatefulSetRevisionLabel: set.Status.UpdateRevision,
	})
	for _, claim := range set.Spec.VolumeClaimTemplates {
		next.Spec.Volumes = slices.DeleteFunc(next.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		next.Spec.Volumes = append(next.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
		}})
	}
	return next
}
