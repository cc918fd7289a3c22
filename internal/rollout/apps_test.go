package rollout_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// app is some pods, and the controller and budget that go with them. Its options:
//
//	--kind=K          of the owner: Deployment if not given, StatefulSet, DaemonSet, Job, Custom, none (bare), static
//	--ordered         the StatefulSet makes its pods in order
//	--min-available=N give it a budget
//	--two-budgets     and a second one like it
//	--slow            new containers are not ready until `ready`
//	--stuck           evicted pods never finish terminating
//	--refused=TEXT    evictions fail with this error
//	--unanswered      evictions time out, and do nothing
//	--tolerant        it tolerates the cordon, and returns to the same node
//	--rejected=TEXT   new pods cannot be created, for this cause
//	--replicas=N      it is scaled to this
//	--revision=R      its Deployment has rolled out anew
//	--rolling         and its first ReplicaSet still has its pods
//	--volume[=NODE]   its pods share a volume, local to that node if one is given
//	--local           each pod has a volume on the node that it started on
//	--crashing        its containers keep restarting
//	--injected        its pods tolerate the taint that `taint` sets, though their template does not
//	--apart           its pods have anti-affinity to each other
//	--annotate=K=V    its pods have this annotation
//	--cpu=N           its pods request this
//	--recreate        its Deployment has that strategy
//	--min-ready=N     and so many minReadySeconds
//	--hash-service    a Service selects its pods by their hash
//	--never           its budget has maxUnavailable: 0
//	--critical, --read-write-once, --empty-dir, --coordinator, --select=LABEL
type app struct {
	args
	name   string
	nodes  []string // where each replica started
	made   int
	budget *policyv1.PodDisruptionBudget
}

func (a *app) kind() string {
	if kind := a.options["kind"]; kind != "" {
		return kind
	}
	return "Deployment"
}

func (a *app) replicas() int {
	if a.has("replicas") {
		return must(strconv.Atoi(a.options["replicas"]))
	}
	return len(a.nodes)
}

func (a *app) controls() []metav1.OwnerReference {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: a.kind(), Name: a.name, UID: a.meta().UID, Controller: new(true)}
	if a.kind() == "Custom" {
		owner.APIVersion = "example.org/v1"
	}
	return []metav1.OwnerReference{owner}
}

// replicaSet is a Deployment's present one.
func (a *app) replicaSet() metav1.ObjectMeta {
	meta := a.meta()
	meta.Name += "-rs" + a.options["revision"]
	meta.UID, meta.OwnerReferences = types.UID(meta.Name), a.controls()
	return meta
}

func (a *app) replicaSetControls() []metav1.OwnerReference {
	owners := a.controls()
	owners[0].Kind, owners[0].Name, owners[0].UID = "ReplicaSet", a.replicaSet().Name, a.replicaSet().UID
	return owners
}

func (a *app) meta() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: "default", Name: a.name, UID: types.UID(a.name)}
	if a.has("coordinator") || strings.HasPrefix(a.name, "rota-") {
		meta.Namespace = protocol.DefaultNamespace
	}
	return meta
}

func (a *app) spec() corev1.PodSpec {
	var spec corev1.PodSpec
	if a.has("cpu") {
		spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(a.options["cpu"])}}}}
	}
	if a.has("tolerant") {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if a.has("apart") {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}},
		}}}}
	}
	if a.has("critical") {
		spec.Priority, spec.PriorityClassName = new(int32(2_000_000_000)), "system-cluster-critical"
	}
	if a.has("empty-dir") {
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	if a.has("volume") {
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: a.name}}}}
	}
	if a.has("coordinator") {
		spec.ServiceAccountName = cluster.CoordinatorAccount
	}
	if key, value, ok := strings.Cut(a.options["select"], "="); ok {
		spec.NodeSelector = map[string]string{key: value}
	}
	return spec
}

func (w *world) addPod(a *app, node string, ready bool) {
	a.made++
	pod := &corev1.Pod{ObjectMeta: a.meta(), Spec: a.spec()}
	pod.Name, pod.UID = fmt.Sprintf("%s-%d", a.name, a.made), types.UID(w.unique("pod"))
	if a.has("local") {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: node}}}}
	}
	if a.has("injected") {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	}
	pod.Labels, pod.CreationTimestamp = map[string]string{"app": a.name}, metav1.NewTime(w.now)
	pod.Annotations = map[string]string{}
	setKey(pod.Annotations, a.options["annotate"])
	switch a.kind() {
	case "none":
	case "static":
		pod.Annotations[corev1.MirrorPodAnnotationKey] = "hash"
	case "Deployment":
		pod.OwnerReferences, pod.Labels[cluster.HashLabel] = a.replicaSetControls(), "hash"+a.options["revision"]
	default:
		pod.OwnerReferences = a.controls()
	}
	pod.Status.Phase = corev1.PodPending
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0 nodes are available"}}
	w.pods[pod.Name] = pod
	w.version++
	if node != "" {
		w.startPod(pod, node, ready)
	}
}

func (w *world) startPod(pod *corev1.Pod, node string, ready bool) {
	pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: w.unique("container")}}
	if status := &pod.Status.ContainerStatuses[0]; w.appOf(pod).has("crashing") {
		status.RestartCount, status.LastTerminationState.Terminated = 7, &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(w.now)}
	}
	w.setReady(pod, ready && (w.hosts[node] == nil || !w.hosts[node].failsPods))
}

func (w *world) setReady(pod *corev1.Pod, ready bool) {
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[ready]
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(w.now)}}
	w.version++
}

func (w *world) appOf(pod *corev1.Pod) *app { return w.apps[pod.Labels["app"]] }

func (w *world) podsWhere(keep func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for _, name := range sorted(w.pods) {
		if keep(w.pods[name]) {
			pods = append(pods, w.pods[name])
		}
	}
	return pods
}

func (w *world) podsOn(node string) []*corev1.Pod {
	return w.podsWhere(func(p *corev1.Pod) bool { return p.Spec.NodeName == node })
}

func (w *world) podsOf(a *app) []*corev1.Pod {
	return w.podsWhere(func(p *corev1.Pod) bool { return w.appOf(p) == a && p.DeletionTimestamp == nil })
}

func (w *world) readyPods(a *app) int {
	return len(w.podsWhere(func(p *corev1.Pod) bool { return w.appOf(p) == a && cluster.PodOf(p).Ready }))
}

func (w *world) restartPods(node string) {
	for _, pod := range w.podsOn(node) {
		w.startPod(pod, node, !w.appOf(pod).has("slow"))
	}
}

// runControllers plays kubelet, the workload controllers, the scheduler and the budget controller.
func (w *world) runControllers() {
	for _, pod := range w.podsWhere(func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil && !w.appOf(p).has("stuck") }) {
		delete(w.pods, pod.Name)
		w.version++
	}
	for _, name := range sorted(w.apps) {
		a := w.apps[name]
		if len(w.claimPods(a)) < a.replicas() && !a.has("rejected") && !a.has("deleted") && !slices.Contains([]string{"none", "static", "DaemonSet"}, a.kind()) {
			w.addPod(a, "", false)
		}
		for _, pod := range w.podsOf(a) {
			if node := w.schedule(a); pod.Spec.NodeName == "" && node != "" {
				w.startPod(pod, node, !a.has("slow"))
			}
		}
		w.updateBudget(a)
	}
}

// claimPods gives the pods that an app's controller counts. A ReplicaSet releases a pod that has lost its hash, and adopts one that has it
// back. It then deletes a pod that is not ready, or else the newest.
func (w *world) claimPods(a *app) []*corev1.Pod {
	if a.kind() != "Deployment" || a.has("deleted") {
		return w.podsOf(a)
	}
	claimed := slices.DeleteFunc(w.podsOf(a), func(pod *corev1.Pod) bool { return pod.Labels[cluster.HashLabel] == "" })
	for _, pod := range w.podsOf(a) {
		switch owned := pod.OwnerReferences != nil; {
		case owned && !slices.Contains(claimed, pod):
			pod.OwnerReferences = nil
			w.touch(pod)
		case !owned && slices.Contains(claimed, pod):
			pod.OwnerReferences = a.replicaSetControls()
			w.touch(pod)
			if len(claimed) > a.replicas() {
				surplus := claimed[len(claimed)-1]
				if at := slices.IndexFunc(claimed, func(p *corev1.Pod) bool { return !cluster.PodOf(p).Ready }); at >= 0 {
					surplus = claimed[at]
				}
				surplus.DeletionTimestamp = new(metav1.NewTime(w.now))
				w.logf("ReplicaSet adopts %s, and deletes %s", pod.Name, surplus.Name)
			}
		}
	}
	return claimed
}

// schedule picks the last node that fits, which tends to be one still to go.
func (w *world) schedule(a *app) string {
	if a.has("tolerant") {
		return a.nodes[0]
	}
	names := sorted(w.nodes)
	if w.heedsTaints {
		slices.SortStableFunc(names, func(a, b string) int { return len(w.nodes[b].Spec.Taints) - len(w.nodes[a].Spec.Taints) })
	}
	for _, name := range slices.Backward(names) {
		node := cluster.NodeOf(w.nodes[name])
		wanted := maps.Clone(node.Labels)
		maps.Copy(wanted, a.spec().NodeSelector)
		if local := a.options["volume"]; !a.has("local") && (local == "" || local == name) && node.Schedulable() && !node.HasTaint(cluster.Waiting) && w.hasRoom(name, a) && maps.Equal(wanted, node.Labels) {
			return name
		}
	}
	return ""
}

func (w *world) hasRoom(node string, a *app) bool {
	free, limited := w.nodes[node].Status.Allocatable.DeepCopy()[corev1.ResourceCPU]
	for _, pod := range append(w.podsOn(node), &corev1.Pod{Spec: a.spec()}) {
		for _, container := range pod.Spec.Containers {
			free.Sub(container.Resources.Requests[corev1.ResourceCPU])
		}
	}
	return !limited || free.Sign() >= 0
}

func (w *world) updateBudget(a *app) {
	if !a.has("min-available") {
		a.budget = nil
		return
	}
	allowed := int32(max(0, w.readyPods(a)-must(strconv.Atoi(a.options["min-available"]))))
	if a.budget == nil || a.budget.Status.DisruptionsAllowed != allowed {
		a.budget = &policyv1.PodDisruptionBudget{ObjectMeta: a.meta()}
		a.budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
		if a.budget.Status.DisruptionsAllowed = allowed; a.has("never") {
			a.budget.Spec.MaxUnavailable = new(intstr.FromInt(0))
		}
		w.touch(a.budget)
	}
}
