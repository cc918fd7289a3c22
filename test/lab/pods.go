package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// AnnotationUnready on a pod fails its readiness probe for as long as it is there.
// Without it, a pod is Ready once its probe's initialDelaySeconds have passed.
const AnnotationUnready = "lab/unready"

// AnnotationCrashing on a pod gives its containers a record of crashes. Unless
// it is unready too, it is between two of them.
const AnnotationCrashing = "lab/crashing"

// podRunner is the half of a Kubelet that looks after pods, for one boot.
type podRunner struct {
	client  kubernetes.Interface
	bootID  string
	queue   workqueue.TypedDelayingInterface[string]
	started map[types.UID]time.Time
	// breaksPods keeps every pod from getting ready, unless it belongs to the node or is a coordinator's.
	breaksPods bool
}

// podStore queues each pod that it is given.
type podStore struct {
	cache.Store
	queue workqueue.TypedInterface[string]
}

func (s podStore) Add(pod any) error { return s.Update(pod) }

func (s podStore) Update(pod any) error {
	defer s.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String())
	return s.Store.Update(pod)
}

func (s podStore) Replace(pods []any, resourceVersion string) error {
	err := s.Store.Replace(pods, resourceVersion)
	for _, key := range s.ListKeys() {
		s.queue.Add(key)
	}
	return err
}

func runPods(ctx context.Context, client kubernetes.Interface, node, bootID string, breaksPods bool) {
	r := podRunner{client, bootID, workqueue.NewTypedDelayingQueue[string](), map[types.UID]time.Time{}, breaksPods}
	store := podStore{cache.NewStore(cache.MetaNamespaceKeyFunc), r.queue}
	pods := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", "", fields.OneTermEqualSelector("spec.nodeName", node))
	// Not an informer, which stays away for up to a minute after an outage of the API.
	reflector := cache.NewReflectorWithOptions(pods, &corev1.Pod{}, store,
		cache.ReflectorOptions{Backoff: &wait.Backoff{Duration: 5 * pollInterval}})
	go reflector.RunWithContext(klog.NewContext(ctx, logr.Discard())) // or a shutdown can log a failed watch
	context.AfterFunc(ctx, r.queue.ShutDown)
	for {
		key, stopped := r.queue.Get()
		if stopped {
			return
		}
		if pod, exists, _ := store.GetByKey(key); exists {
			if err := r.sync(ctx, key, pod.(*corev1.Pod)); err != nil && !apierrors.IsNotFound(err) {
				r.queue.AddAfter(key, pollInterval)
			}
		}
		r.queue.Done(key)
	}
}

func (r *podRunner) sync(ctx context.Context, key string, pod *corev1.Pod) error {
	pods := r.client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	if _, ok := r.started[pod.UID]; !ok {
		r.started[pod.UID] = time.Now()
	}
	warmUp := time.Until(r.started[pod.UID].Add(readinessDelay(pod)))
	if warmUp > 0 {
		r.queue.AddAfter(key, warmUp)
	}
	_, failing := pod.Annotations[AnnotationUnready]
	if owner := metav1.GetControllerOf(pod); r.breaksPods && pod.Spec.ServiceAccountName != coordinatorAccount &&
		(owner == nil || owner.Kind != "DaemonSet" && owner.Kind != "Node") {
		failing = true
	}
	next := r.running(pod, warmUp <= 0 && !failing)
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := pods.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

// running returns the pod with its containers running in this boot.
func (r *podRunner) running(pod *corev1.Pod, ready bool) *corev1.Pod {
	started := metav1.NewTime(r.started[pod.UID]).Rfc3339Copy() // as the API stores it
	next := pod.DeepCopy()
	status := &next.Status
	status.Phase = corev1.PodRunning
	if status.StartTime == nil {
		status.StartTime = &started
	}
	status.ContainerStatuses = nil
	for i, container := range pod.Spec.Containers {
		now := corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready, Started: new(true),
			ContainerID: fmt.Sprintf("lab://%s/%s/%s", r.bootID, pod.UID, container.Name),
			State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}},
		}
		if i < len(pod.Status.ContainerStatuses) {
			before := pod.Status.ContainerStatuses[i]
			now.RestartCount = before.RestartCount
			if before.ContainerID != now.ContainerID {
				now.RestartCount++
			}
		}
		if _, crashing := pod.Annotations[AnnotationCrashing]; crashing {
			now.RestartCount = max(now.RestartCount, 5)
			now.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: started}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, now)
	}
	setCondition(status, corev1.ContainersReady, ready)
	setCondition(status, corev1.PodReady, ready)
	return next
}

func readinessDelay(pod *corev1.Pod) time.Duration {
	var seconds int32
	for _, container := range pod.Spec.Containers {
		if probe := container.ReadinessProbe; probe != nil {
			seconds = max(seconds, probe.InitialDelaySeconds)
		}
	}
	return time.Duration(seconds) * time.Second
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		status.Conditions = append(status.Conditions, next)
	case status.Conditions[i].Status != next.Status:
		status.Conditions[i] = next
	}
}
