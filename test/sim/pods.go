package sim

// This file has the life of a pod, and plays kubelet's part in it.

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

type pod struct {
	app             *app
	index, revision int
	object          corev1.Pod
	view            *cluster.Pod
	// on is nil until the pod is scheduled.
	on *machine
	// boot is that of its running container, and warm is when that has warmed up.
	boot protocol.BootID
	warm time.Time
	// asked is when its eviction was last sent, and readied when it last got ready.
	asked, readied time.Time
	gone           bool
	// intended means that some turn has recorded that it may surge the pod.
	intended bool
}

// serving is the truth, whatever the API still says.
func (p *pod) serving() bool { return p.view.Ready && p.on.up && p.boot == p.on.boot }

// canServe reports whether the pod's readiness probe passes, once it has warmed up.
func (p *pod) canServe() bool {
	a := p.app
	if a.beside != nil {
		return slices.ContainsFunc(a.beside.pods, func(other *pod) bool { return other.on == p.on && other.view.Active })
	}
	return !a.neverReady && !a.broken[p.index] && (!a.badRevision || p.revision == 0) && !p.on.breaks(a)
}

func (w *world) podsOn(m *machine) (pods []*pod) {
	for _, p := range w.pods {
		if p.on == m {
			pods = append(pods, p)
		}
	}
	return pods
}

func (a *app) serving() (count int) {
	for _, p := range a.pods {
		if p.serving() {
			count++
		}
	}
	return count
}

// createPod makes a pod that is not scheduled yet.
func (w *world) createPod(a *app, index, revision int, change func(*corev1.Pod)) *pod {
	uid, template := fmt.Sprint(a.name, "-", w.next()), a.template()
	p := &pod{app: a, index: index, revision: revision, object: corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}}
	object := &p.object
	object.Namespace, object.Name, object.UID, object.OwnerReferences = "default", uid, types.UID(uid), a.ownerOfPods(revision)
	object.Status.Phase, object.CreationTimestamp = corev1.PodPending, metav1.NewTime(w.now)
	if a.kind == statefulSet {
		object.Name, object.Labels[appsv1.StatefulSetRevisionLabel] = fmt.Sprint(a.name, "-", index), strconv.Itoa(revision)
	}
	if a.kind == deployment {
		object.Labels[hashLabel] = strconv.Itoa(revision)
	}
	if a.storage != noVolume {
		object.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.volume()}}}}
	}
	if change != nil {
		change(object)
	}
	w.pods, a.pods = append(w.pods, p), append(a.pods, p)
	w.showPod(p)
	return p
}

// addPod makes a pod on a machine.
func (w *world) addPod(a *app, m *machine, change func(*corev1.Pod)) *pod {
	p := w.createPod(a, 0, 0, change)
	w.bind(p, m)
	return p
}

// run is kubelet starting a pod's container, or ending one that is terminating.
func (w *world) run(p *pod) {
	if !p.view.Active {
		w.remove(p)
		return
	}
	p.boot, p.warm, p.object.Status.Phase = p.on.boot, w.now.Add(p.app.warmUp), corev1.PodRunning
	p.object.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: fmt.Sprint(w.next())}}
	w.setReady(p, false)
	w.after(p.app.warmUp, p.on.during(func() {
		if w.probe(p); p.app.crashes && p.app.broken[p.index] {
			w.crashLoop(p, 3)
		}
	}))
	if p.app.kind == job {
		w.after(p.app.runTime, p.on.during(func() { w.remove(p) }))
	}
	w.probeDaemonsBeside(p)
}

func (w *world) probe(p *pod) {
	if p.on == nil || !p.view.Active || !p.on.up || p.boot != p.on.boot || w.now.Before(p.warm) {
		return
	}
	// A pod that is ready stays so through a fault that strikes only new pods.
	if ready := p.canServe(); ready != p.view.Ready && (ready || p.app.beside != nil) {
		w.setReady(p, ready)
		w.soon(0, w.schedule)
	}
}

// probeDaemonsBeside lets the daemons that depend on a pod notice that it has come or is going.
// If the pod is to come back, they may notice that it has gone only after the reboot.
func (w *world) probeDaemonsBeside(p *pod) {
	for _, daemon := range w.podsOn(p.on) {
		if daemon.app.beside != p.app {
			continue
		}
		if p.app.storage == localVolume {
			w.soon(30*time.Second, func() { w.probe(daemon) })
		} else {
			w.probe(daemon)
		}
	}
}

// crashLoop makes a pod ready for a moment, so many times. It then stays unready, as kubelet's waits between restarts grow.
func (w *world) crashLoop(p *pod, times int) {
	if times == 0 || !p.view.Active || p.gone || !p.app.broken[p.index] {
		return
	}
	status := &p.object.Status.ContainerStatuses[0]
	status.RestartCount, status.LastTerminationState.Terminated = 5, &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(w.now)}
	w.setReady(p, true)
	w.after(w.between(5*time.Second, time.Minute), p.on.during(func() {
		p.app.changed = w.now
		w.setReady(p, p.canServe())
		w.after(w.between(10*time.Second, 2*time.Minute), p.on.during(func() { w.crashLoop(p, times-1) }))
	}))
}

func (w *world) setReady(p *pod, ready bool) {
	p.object.Status.Conditions = nil
	if ready {
		p.readied = w.now
		p.object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	w.showPod(p)
}

func (w *world) showPod(p *pod) {
	if p.gone {
		return
	}
	p.object.ResourceVersion = w.resourceVersion()
	reduced := cluster.PodOf(&p.object)
	p.view = reduced
	w.publish(podFeed, func(s *view.Snapshot) { s.Pods.Put(reduced) })
	w.updateBudget(p.app)
	w.noteHealth(p.app)
}

// terminate begins a pod's deletion.
func (w *world) terminate(p *pod) {
	p.object.DeletionTimestamp = new(metav1.NewTime(w.now))
	w.showPod(p)
	if p.on == nil {
		w.soon(0, func() { w.remove(p) })
		return
	}
	w.probeDaemonsBeside(p)
	w.soon(15*time.Second, p.on.during(func() { w.remove(p) }))
}

func (w *world) remove(p *pod) {
	if p.gone {
		return
	}
	p.gone = true
	others := func(pods []*pod) []*pod {
		return slices.DeleteFunc(slices.Clone(pods), func(other *pod) bool { return other == p })
	}
	w.pods, p.app.pods = others(w.pods), others(p.app.pods)
	key := p.view.Key()
	w.publish(podFeed, func(s *view.Snapshot) { s.Pods.Delete(key) })
	if p.on != nil && p.app.storage == attachedVolume {
		p.on.detachSoon(string(p.view.UID))
	}
	w.noteHealth(p.app)
	w.schedule()
}
