// Package workload builds the applications that tests roll a cluster under.
// It works on any cluster, with stand-in kubelets or real ones.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
)

// LabelApp holds the workload's name on each of its pods.
const LabelApp = "app"

// Kind is the controller of an App's pods.
type Kind int

// The kinds of App.
const (
	Deployment Kind = iota
	StatefulSet
	ReplicaSet
)

// App is a controller of pods, spread over the nodes, and its disruption budget.
type App struct {
	Kind      Kind
	Namespace string
	Name      string // of both objects
	Image     string // the name if empty, which suits a stand-in kubelet
	Replicas  int32
	// MinAvailable is the budget; 0 creates none.
	MinAvailable int32
	// WarmUpSeconds is how long a pod runs before it is Ready.
	WarmUpSeconds int32
	// Prefers names the nodes that its pods gather on instead, the favourite first.
	Prefers []string
	// Adjust, if set, can change the pod template just before the app is created.
	Adjust func(*corev1.PodTemplateSpec)
}

// Create creates the app and does not wait for it.
func (a App) Create(ctx context.Context, client kubernetes.Interface) (err error) {
	selector, pod := template(a.Name, a.Image)
	pod.Spec.Affinity = a.affinity(selector)
	if a.WarmUpSeconds > 0 {
		pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
			ProbeHandler:        corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}},
			InitialDelaySeconds: a.WarmUpSeconds,
			PeriodSeconds:       1,
		}
	}
	if a.Adjust != nil {
		a.Adjust(&pod)
	}
	name, apps := metav1.ObjectMeta{Name: a.Name}, client.AppsV1()
	switch a.Kind {
	case Deployment:
		_, err = apps.Deployments(a.Namespace).Create(ctx, &appsv1.Deployment{
			ObjectMeta: name,
			Spec:       appsv1.DeploymentSpec{Replicas: &a.Replicas, Selector: selector, Template: pod},
		}, metav1.CreateOptions{})
	case StatefulSet:
		_, err = apps.StatefulSets(a.Namespace).Create(ctx, &appsv1.StatefulSet{
			ObjectMeta: name,
			Spec:       appsv1.StatefulSetSpec{Replicas: &a.Replicas, Selector: selector, Template: pod},
		}, metav1.CreateOptions{})
	case ReplicaSet:
		_, err = apps.ReplicaSets(a.Namespace).Create(ctx, &appsv1.ReplicaSet{
			ObjectMeta: name,
			Spec:       appsv1.ReplicaSetSpec{Replicas: &a.Replicas, Selector: selector, Template: pod},
		}, metav1.CreateOptions{})
	}
	if err != nil || a.MinAvailable == 0 {
		return err
	}
	_, err = client.PolicyV1().PodDisruptionBudgets(a.Namespace).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: name,
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt32(a.MinAvailable))},
	}, metav1.CreateOptions{})
	return err
}

// affinity spreads the pods over the nodes, or gathers them on those in Prefers. Its rules are only
// preferences, so they never leave a pod Pending.
func (a App) affinity(selector *metav1.LabelSelector) *corev1.Affinity {
	if len(a.Prefers) == 0 {
		return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight:          100,
				PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: selector, TopologyKey: corev1.LabelHostname},
			}},
		}}
	}
	var terms []corev1.PreferredSchedulingTerm
	for i, node := range a.Prefers {
		terms = append(terms, corev1.PreferredSchedulingTerm{Weight: 100 >> i, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}})
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
}

// Pods lists the app's pods, except those that are being deleted.
func (a App) Pods(ctx context.Context, client kubernetes.Interface) ([]corev1.Pod, error) {
	list, err := client.CoreV1().Pods(a.Namespace).List(ctx, metav1.ListOptions{LabelSelector: LabelApp + "=" + a.Name})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), nil
}

// Patch applies a merge patch to the app's controller.
func (a App) Patch(ctx context.Context, client kubernetes.Interface, patch string) error {
	resource := map[Kind]string{Deployment: "deployments", StatefulSet: "statefulsets", ReplicaSet: "replicasets"}[a.Kind]
	return client.AppsV1().RESTClient().Patch(types.MergePatchType).
		Namespace(a.Namespace).Resource(resource).Name(a.Name).Body([]byte(patch)).Do(ctx).Error()
}

// Serves reports whether a pod is Ready and not being deleted.
func Serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// CheckReady returns nil if every replica is Ready and the budget has counted them.
func (a App) CheckReady(ctx context.Context, client kubernetes.Interface) error {
	pods, err := a.Pods(ctx, client)
	if err != nil {
		return err
	}
	var ready int32
	for i := range pods {
		if Serves(&pods[i]) {
			ready++
		}
	}
	if a.MinAvailable > 0 {
		budget, err := client.PolicyV1().PodDisruptionBudgets(a.Namespace).Get(ctx, a.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready = min(ready, budget.Status.CurrentHealthy)
	}
	if ready < a.Replicas {
		return fmt.Errorf("app %s has %d of %d pods ready", a.Name, ready, a.Replicas)
	}
	return nil
}

// DeleteBudget lets the app's pods be evicted freely.
func (a App) DeleteBudget(ctx context.Context, client kubernetes.Interface) error {
	return client.PolicyV1().PodDisruptionBudgets(a.Namespace).Delete(ctx, a.Name, metav1.DeleteOptions{})
}

// Daemon is a DaemonSet on every node.
type Daemon struct {
	Namespace string
	Name      string
	Image     string // as for an App
}

// Create creates the DaemonSet and does not wait for it.
func (d Daemon) Create(ctx context.Context, client kubernetes.Interface) error {
	selector, pod := template(d.Name, d.Image)
	_, err := client.AppsV1().DaemonSets(d.Namespace).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Spec:       appsv1.DaemonSetSpec{Selector: selector, Template: pod},
	}, metav1.CreateOptions{})
	return err
}

// CheckReady returns nil if the daemon has pods, and all are Ready.
func (d Daemon) CheckReady(ctx context.Context, client kubernetes.Interface) error {
	set, err := client.AppsV1().DaemonSets(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if ready, wanted := set.Status.NumberReady, set.Status.DesiredNumberScheduled; ready < max(1, wanted) {
		return fmt.Errorf("daemon %s has %d of %d pods ready", d.Name, ready, wanted)
	}
	return nil
}

func template(name, image string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{LabelApp: name}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: cmp.Or(image, name)}}},
	}
}
