package rollout_test

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
)

// showApps puts the objects behind the pods into a view.
func (w *world) showApps(state *cluster.State) {
	fresh := cluster.NewState()
	fresh.Nodes, fresh.Pods, fresh.Lease = state.Nodes, state.Pods, state.Lease
	*state = *fresh
	for _, a := range w.apps {
		if a.budget != nil {
			state.Budgets.Put(cluster.BudgetOf(a.budget))
		}
		if a.has("two-budgets") {
			second := a.budget.DeepCopy()
			second.Name += "-too"
			state.Budgets.Put(cluster.BudgetOf(second))
		}
		if a.has("volume") {
			state.Volumes.Put(cluster.VolumeOf(a.volume(a.name, a.options["volume"])))
		}
		for _, node := range a.nodes {
			if a.has("local") {
				state.Volumes.Put(cluster.VolumeOf(a.volume(node, node)))
			}
		}
		if !a.has("deleted") {
			w.showController(a, state)
		}
	}
	for volume, node := range w.attached {
		state.Attachments.Put(&cluster.Attachment{Name: volume, Node: node, Volume: volume})
	}
}

func (w *world) showController(a *app, state *cluster.State) {
	template, replicas := corev1.PodTemplateSpec{Spec: a.spec()}, new(int32(a.replicas()))
	switch a.kind() {
	case "DaemonSet":
		state.DaemonSets.Put(cluster.DaemonSetOf(&appsv1.DaemonSet{ObjectMeta: a.meta(), Spec: appsv1.DaemonSetSpec{Template: template}}))
	case "StatefulSet":
		// The pods of this world do not keep their ordinals, so --ordered suits only a story in which none of them is replaced.
		spec := appsv1.StatefulSetSpec{Replicas: replicas, Template: template, PodManagementPolicy: appsv1.ParallelPodManagement}
		if a.has("ordered") {
			spec.PodManagementPolicy, spec.Ordinals = appsv1.OrderedReadyPodManagement, &appsv1.StatefulSetOrdinals{Start: 1}
		}
		state.StatefulSets.Put(cluster.StatefulSetOf(&appsv1.StatefulSet{ObjectMeta: a.meta(), Spec: spec}))
	case "Deployment":
		spec := appsv1.DeploymentSpec{Replicas: replicas, Template: template, MinReadySeconds: int32(must(strconv.Atoi(cmp.Or(a.options["min-ready"], "0"))))}
		if a.has("recreate") {
			spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		}
		state.Deployments.Put(cluster.DeploymentOf(&appsv1.Deployment{ObjectMeta: a.meta(), Spec: spec}))
		set := &appsv1.ReplicaSet{ObjectMeta: a.replicaSet(), Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Template: template}}
		if a.has("rejected") && len(w.podsWhere(func(p *corev1.Pod) bool { return slices.Contains(w.podsOf(a), p) && p.OwnerReferences != nil })) < a.replicas() {
			set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: a.options["rejected"]}}
		}
		state.ReplicaSets.Put(cluster.ReplicaSetOf(set))
		if a.has("rolling") {
			old := set.DeepCopy()
			old.Name, old.UID = a.name+"-rs", types.UID(a.name+"-rs")
			state.ReplicaSets.Put(cluster.ReplicaSetOf(old))
		}
	}
}

func (a *app) volume(name, node string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: a.meta().Namespace, Name: name}
	if a.has("read-write-once") {
		volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	if node != "" {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}}
	}
	return volume
}
