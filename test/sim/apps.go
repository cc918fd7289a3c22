package sim

// This file plays the controllers that keep an app's pods running.

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

// kind is the kind of an app's controller.
type kind string

const (
	strayPod    kind = "" // has no controller in this world
	daemonSet   kind = "DaemonSet"
	deployment  kind = "Deployment"
	job         kind = "Job"
	statefulSet kind = "StatefulSet"
	custom      kind = "Broker" // a custom resource that owns its pods directly
)

type storage int

const (
	noVolume storage = iota
	attachedVolume
	localVolume
)

const poolLabel = "pool"

// app is a workload. Each of its pods has an index, which is a StatefulSet's ordinal.
type app struct {
	name     string
	kind     kind
	replicas int
	warmUp   time.Duration
	pods     []*pod
	// ordered is a StatefulSet's OrderedReady.
	ordered bool
	// pool is its node selector. together and apart are required affinity and anti-affinity to its own pods.
	pool            string
	together, apart bool
	storage         storage
	// homes has the machine of each local volume, by index.
	homes map[int]*machine
	// beside is the app next to whose pod alone a daemon's pod is ready.
	beside *app
	budget
	// surge is the annotation that asks for one, and recreate the strategy that forbids one.
	surge, recreate, deleted bool
	// runsLeft counts the Jobs that are still to start, each of which takes runTime.
	runsLeft int
	runTime  time.Duration

	// revision is that of its template, and replaced counts the pods, from the first, that a Deployment has moved to it.
	revision, replaced int
	// shown is how its controller was last published.
	shown [4]int

	// broken has the indexes whose pods never stay ready. With crashes, they are ready for moments between those.
	broken  map[int]bool
	crashes bool
	// badRevision means that no pod of a later revision than the first gets ready.
	badRevision bool
	// changed is when something other than Rota last took a pod away or changed what the app wants.
	changed time.Time
	// shortSince is zero while the app has all its pods.
	shortSince time.Time
	// wasShort is the start and the end of its last shortage.
	wasShort [2]time.Time
	// lostTo is the turn whose eviction last left it short.
	lostTo turnID

	// What faults have set.
	neverReady, refusesEviction bool
}

func (w *world) addApp(a *app) {
	a.homes, w.apps = map[int]*machine{}, append(w.apps, a)
	w.showController(a)
	for range a.replicas + 1 { // an ordered app starts one pod at a time
		w.schedule()
		for _, p := range a.pods {
			if p.on != nil && p.canServe() {
				w.setReady(p, true)
			}
		}
	}
}

// at gives the app's pod of an index that is not terminating, or nil.
func (a *app) at(index int) *pod {
	for _, p := range a.pods {
		if p.index == index && p.view.Active {
			return p
		}
	}
	return nil
}

// control does one round of the app's controller.
func (w *world) control(a *app) {
	if a.deleted {
		return
	} else if a.kind == deployment {
		w.claimPods(a)
	}
	for _, p := range a.pods {
		if p.index >= a.replicas && p.view.Active && a.kind != daemonSet && a.kind != job && !p.released() {
			w.retire(p)
		}
	}
	switch a.kind {
	case daemonSet:
		for _, m := range w.machines {
			if m.node != nil && !slices.ContainsFunc(a.pods, func(p *pod) bool { return p.on == m }) {
				w.addPod(a, m, nil)
			}
		}
	case job:
		w.controlJobs(a)
	case deployment:
		w.controlDeployment(a)
	default:
		w.controlByIndex(a)
	}
}

// controlDeployment rolls out by starting one new pod, and removing an old one once that is ready.
func (w *world) controlDeployment(a *app) {
	find := func(index, revision int) *pod {
		at := slices.IndexFunc(a.pods, func(p *pod) bool { return p.index == index && p.revision == revision && p.view.Active && !p.released() })
		if at < 0 {
			return w.createPod(a, index, revision, nil)
		}
		return a.pods[at]
	}
	for index := range a.replicas {
		switch {
		case a.revision == 0 || index > a.replaced:
			find(index, 0)
		case index < a.replaced:
			find(index, a.revision)
		default:
			if old, surge := find(index, 0), find(index, a.revision); surge.view.Ready {
				a.replaced++
				w.retire(old)
			}
		}
	}
	if a.shown != a.counts() {
		w.showController(a)
	}
}

// controlByIndex makes a pod again only once the last of its index has gone, and always of the newest revision.
func (w *world) controlByIndex(a *app) {
	whole := true
	for index := range a.replicas {
		if !slices.ContainsFunc(a.pods, func(p *pod) bool { return p.index == index }) && (whole || !a.ordered) {
			w.createPod(a, index, a.revision, nil)
		}
		whole = whole && a.at(index) != nil && a.at(index).view.Ready
	}
	for index := a.replicas - 1; whole && index >= 0; index-- {
		if p := a.at(index); p.revision != a.revision {
			w.retire(p)
			return
		}
	}
}

// retire is a controller's own deletion of a pod.
func (w *world) retire(p *pod) {
	w.logf("%s: deletes %s", p.app.name, p.view.Name)
	p.app.changed = w.now
	w.terminate(p)
}

// counts gives the revision, the replicas, and those of a Deployment's old and new ReplicaSet.
func (a *app) counts() [4]int {
	if a.revision == 0 {
		return [4]int{0, a.replicas, a.replicas, 0}
	}
	return [4]int{a.revision, a.replicas, max(0, a.replicas-a.replaced), min(a.replicas, a.replaced+1)}
}

func (a *app) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: a.name, UID: types.UID(a.name)}
}

func ownedBy(kind kind, name string) []metav1.OwnerReference {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: string(kind), Name: name, UID: types.UID(name), Controller: new(true)}
	if kind == custom {
		owner.APIVersion = "example.org/v1"
	}
	return []metav1.OwnerReference{owner}
}

func (a *app) ownerOfPods(revision int) []metav1.OwnerReference {
	if a.kind == deployment || a.kind == strayPod {
		return ownedBy("ReplicaSet", fmt.Sprint(a.name, "-r", revision))
	}
	return ownedBy(a.kind, a.name)
}

func (a *app) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
}

func (a *app) template() (template corev1.PodTemplateSpec) {
	template.Labels = map[string]string{"app": a.name}
	if a.surge {
		template.Annotations = map[string]string{protocol.KeySurge: "true"}
	} else if a.kind == job {
		template.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	}
	if a.kind == daemonSet && a.beside == nil {
		template.Spec.PriorityClassName = "system-node-critical"
	}
	if a.pool != "" {
		template.Spec.NodeSelector = map[string]string{poolLabel: a.pool}
	}
	switch terms := []corev1.PodAffinityTerm{{LabelSelector: a.selector(), TopologyKey: corev1.LabelHostname}}; {
	case a.together:
		template.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case a.apart:
		template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	return template
}

// showController publishes the app's controller. Rota does not watch custom resources.
func (w *world) showController(a *app) {
	a.shown = a.counts()
	replicas := new(int32(a.replicas))
	switch a.kind {
	case daemonSet:
		set := cluster.DaemonSetOf(&appsv1.DaemonSet{ObjectMeta: a.meta()})
		w.publish(podFeed, func(s *view.Snapshot) { s.DaemonSets.Put(set) })
	case statefulSet:
		object := &appsv1.StatefulSet{ObjectMeta: a.meta(), Spec: appsv1.StatefulSetSpec{Replicas: replicas, Template: a.template()}}
		object.Spec.PodManagementPolicy, object.Status.UpdateRevision = appsv1.ParallelPodManagement, strconv.Itoa(a.revision)
		if a.ordered {
			object.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
		}
		set := cluster.StatefulSetOf(object)
		w.publish(podFeed, func(s *view.Snapshot) { s.StatefulSets.Put(set) })
	case deployment:
		spec := appsv1.DeploymentSpec{Replicas: replicas, Template: a.template()}
		if a.recreate {
			spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		}
		top := cluster.DeploymentOf(&appsv1.Deployment{ObjectMeta: a.meta(), Spec: spec})
		var sets []*cluster.Controller
		for revision, count := range a.shown[2 : 3+a.revision] {
			meta := a.meta()
			meta.Name, meta.UID, meta.OwnerReferences = a.ownerOfPods(revision)[0].Name, a.ownerOfPods(revision)[0].UID, ownedBy(deployment, a.name)
			sets = append(sets, cluster.ReplicaSetOf(&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(count)), Template: a.template()}}))
		}
		w.publish(podFeed, func(s *view.Snapshot) {
			s.Deployments.Put(top)
			for _, set := range sets {
				s.ReplicaSets.Put(set)
			}
		})
	default:
	}
}

// editApp is its owner's change to an app.
func (w *world) editApp(a *app, what string, change func()) {
	if a.deleted {
		return
	}
	w.logf("OWNER %s %s", what, a.name)
	w.Reached["event "+what]++
	change()
	a.changed = w.now
	w.showController(a)
	w.noteHealth(a)
	w.schedule()
}
