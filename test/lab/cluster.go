package lab

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Cluster is one user's time on a control plane: nodes and a namespace, without Rota.
type Cluster struct {
	*ControlPlane
	// Namespace is for workloads. It is new each time, because controllers
	// remember what they expect of an object by its namespace and name.
	Namespace string

	kubelets []*Kubelet
}

// NewCluster starts a cluster with no nodes. Reset must end it before the next one starts.
func (cp *ControlPlane) NewCluster(ctx context.Context) (*Cluster, error) {
	if err := cp.checkProcesses(); err != nil {
		return nil, err
	}
	namespace, err := cp.Client.CoreV1().Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "apps-"}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("create a namespace: %w", err)
	}
	return &Cluster{ControlPlane: cp, Namespace: namespace.Name}, nil
}

// AddNode adds a node that has a kubelet and no host behind it.
func (c *Cluster) AddNode(ctx context.Context, name string) (*Kubelet, error) {
	k := c.newKubelet(name, string(uuid.NewUUID()), nil)
	if err := k.Start(ctx, string(uuid.NewUUID())); err != nil {
		return nil, err
	}
	return k, k.awaitSchedulable(ctx)
}

func (c *Cluster) newKubelet(name, machineID string, labels map[string]string) *Kubelet {
	k := &Kubelet{client: c.Client, node: name, machineID: machineID, labels: labels}
	c.kubelets = append(c.kubelets, k)
	return k
}

// Reset stops the kubelets and deletes the nodes, the namespace's workloads, and every pod.
func (c *Cluster) Reset(ctx context.Context) error {
	for _, k := range c.kubelets {
		k.Stop()
	}
	core, apps := c.Client.CoreV1(), c.Client.AppsV1()
	// No controller finishes this deletion, but it bars new pods from the namespace.
	if err := core.Namespaces().Delete(ctx, c.Namespace, metav1.DeleteOptions{}); err != nil {
		return err
	}
	if err := deleteAll(ctx,
		apps.Deployments(c.Namespace), apps.ReplicaSets(c.Namespace),
		apps.StatefulSets(c.Namespace), apps.DaemonSets(c.Namespace), c.Client.BatchV1().Jobs(c.Namespace),
		c.Client.PolicyV1().PodDisruptionBudgets(c.Namespace),
		core.PersistentVolumes(), c.Client.StorageV1().VolumeAttachments(),
		core.Nodes(), c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease),
		core.Events(metav1.NamespaceDefault), // where those about nodes go
	); err != nil {
		return err
	}
	return Await(ctx, func() error { return c.deletePods(ctx) })
}

// deletePods returns nil only if there was nothing left to delete.
func (c *Cluster) deletePods(ctx context.Context) error {
	list, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil || len(list.Items) == 0 {
		return err
	}
	for _, pod := range list.Items {
		pods := c.Client.CoreV1().Pods(pod.Namespace)
		err := pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		if err == nil && len(pod.Finalizers) > 0 {
			_, err = pods.Patch(ctx, pod.Name, types.MergePatchType,
				[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return fmt.Errorf("%d pods were left", len(list.Items))
}

type collection interface {
	DeleteCollection(context.Context, metav1.DeleteOptions, metav1.ListOptions) error
}

func deleteAll(ctx context.Context, collections ...collection) error {
	var errs []error
	for _, c := range collections {
		errs = append(errs, c.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	return errors.Join(errs...)
}
