package lab

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

const heartbeatInterval = 10 * time.Second

// Kubelet stands in for one node's kubelet. It runs no containers, but tells
// the API what a real one would. Start and Stop are not for concurrent use.
type Kubelet struct {
	client    kubernetes.Interface
	node      string
	machineID string
	labels    map[string]string
	// breaksPods is read at each Start.
	breaksPods bool

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start registers the Node if it is missing, reports the boot, and runs the
// node's pods until Stop. ctx bounds only the start.
func (k *Kubelet) Start(ctx context.Context, bootID string) error {
	k.Stop()
	if err := k.reportBoot(ctx, bootID); err != nil {
		return fmt.Errorf("register node %s: %w", k.node, err)
	}
	breaksPods := k.breaksPods
	ctx, k.cancel = context.WithCancel(context.WithoutCancel(ctx))
	k.running.Go(func() { wait.UntilWithContext(ctx, k.heartbeat, heartbeatInterval) })
	k.running.Go(func() { runPods(ctx, k.client, k.node, bootID, breaksPods) })
	return nil
}

// awaitSchedulable waits for the controller-manager to lift the taint that every
// new Node gets. Until then, pods would crowd onto the other nodes.
func (k *Kubelet) awaitSchedulable(ctx context.Context) error {
	return Await(ctx, func() error {
		node, err := k.client.CoreV1().Nodes().Get(ctx, k.node, metav1.GetOptions{})
		if err == nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("%s has the taint %s", k.node, corev1.TaintNodeNotReady)
		}
		return err
	})
}

// Stop falls silent, as a host that loses power does: the Node and its pods
// stay Ready in the API, and no deletion finishes.
func (k *Kubelet) Stop() {
	if k.cancel != nil {
		k.cancel()
	}
	k.running.Wait()
}

// AddStaticPod creates the mirror pod by which a kubelet shows a static pod.
func (k *Kubelet) AddStaticPod(ctx context.Context, namespace, name string) error {
	node, err := k.client.CoreV1().Nodes().Get(ctx, k.node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	_, err = k.client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name + "-" + k.node,
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: name},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)},
			},
		},
		Spec: corev1.PodSpec{NodeName: k.node, Containers: []corev1.Container{{Name: name, Image: name}}},
	}, metav1.CreateOptions{})
	return err
}

func (k *Kubelet) reportBoot(ctx context.Context, bootID string) error {
	nodes := k.client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, k.node, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = nodes.Create(ctx, k.newNode(bootID), metav1.CreateOptions{})
			return err
		}
		if err != nil {
			return err
		}
		node.Status = k.status(bootID)
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func (k *Kubelet) newNode(bootID string) *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: k.node, corev1.LabelOSStable: "linux"}
	maps.Copy(labels, k.labels)
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.node, Labels: labels}, Status: k.status(bootID)}
}

func (k *Kubelet) status(bootID string) corev1.NodeStatus {
	room := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("4"),
		corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	now := metav1.Now()
	return corev1.NodeStatus{
		Capacity:    room,
		Allocatable: room,
		NodeInfo:    corev1.NodeSystemInfo{BootID: bootID, MachineID: k.machineID, KubeletVersion: "stand-in"},
		Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
			LastHeartbeatTime: now, LastTransitionTime: now,
		}},
	}
}

// heartbeat renews the node's Lease. A miss is harmless: the next beat makes up for it.
func (k *Kubelet) heartbeat(ctx context.Context) {
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{HolderIdentity: &k.node, RenewTime: new(metav1.NowMicro())}
	lease, err := leases.Get(ctx, k.node, metav1.GetOptions{})
	if err != nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.node}, Spec: spec}
		_, _ = leases.Create(ctx, lease, metav1.CreateOptions{})
		return
	}
	lease.Spec = spec
	_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{})
}
