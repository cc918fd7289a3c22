package rollout_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// app is some pods, and the controller and budget that go with them. Its options:
//
//	--kind=K          of the owner: ReplicaSet if not given, DaemonSet, Job, none (bare), static, ...
//	--min-available=N give it a budget
//	--slow            new containers are not ready until `ready`
//	--stuck           evicted pods never finish terminating
//	--refused=TEXT    evictions fail with this error
//	--tolerant        it tolerates the cordon, and returns to the same node
//	--critical, --empty-dir, --coordinator, --select=LABEL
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
	return "ReplicaSet"
}

func (a *app) meta() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: "default", Name: a.name, UID: types.UID(a.name)}
	if a.has("coordinator") {
		meta.Namespace = protocol.DefaultNamespace
	}
	return meta
}

func (a *app) spec() corev1.PodSpec {
	var spec corev1.PodSpec
	if a.has("tolerant") {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if a.has("critical") {
		spec.Priority = new(int32(2_000_000_000))
	}
	if a.has("empty-dir") {
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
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
	pod.Labels, pod.CreationTimestamp = map[string]string{"app": a.name}, metav1.NewTime(w.now)
	switch a.kind() {
	case "none":
	case "static":
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	default:
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: a.kind(), Name: a.name, UID: a.meta().UID, Controller: new(true),
		}}
	}
	pod.Status.Phase = corev1.PodPending
	w.pods[pod.Name] = pod
	w.version++
	if node != "" {
		w.startPod(pod, node, ready)
	}
}

func (w *world) startPod(pod *corev1.Pod, node string, ready bool) {
	pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: w.unique("container")}}
	w.setReady(pod, ready)
}

func (w *world) setReady(pod *corev1.Pod, ready bool) {
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[ready]
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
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
		if len(w.podsOf(a)) < len(a.nodes) && !slices.Contains([]string{"none", "static", "DaemonSet"}, a.kind()) {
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

// schedule picks the last node that fits, which tends to be one still to go.
func (w *world) schedule(a *app) string {
	if a.has("tolerant") {
		return a.nodes[0]
	}
	for _, name := range slices.Backward(sorted(w.nodes)) {
		node := cluster.NodeOf(w.nodes[name])
		wanted := maps.Clone(node.Labels)
		maps.Copy(wanted, a.spec().NodeSelector)
		if node.Schedulable() && maps.Equal(wanted, node.Labels) {
			return name
		}
	}
	return ""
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
		a.budget.Status.DisruptionsAllowed = allowed
		w.touch(a.budget)
	}
}

// showApps puts the objects behind the pods into a view.
func (w *world) showApps(state *cluster.State) {
	state.Budgets.Clear()
	state.DaemonSets.Clear()
	for _, a := range w.apps {
		if a.budget != nil {
			state.Budgets.Put(cluster.BudgetOf(a.budget))
		}
		template := corev1.PodTemplateSpec{Spec: a.spec()}
		if a.kind() == "DaemonSet" {
			state.DaemonSets.Put(cluster.DaemonSetOf(&appsv1.DaemonSet{ObjectMeta: a.meta(), Spec: appsv1.DaemonSetSpec{Template: template}}))
		}
	}
}
