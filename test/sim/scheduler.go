package sim

// This file plays the scheduler, and the controllers of volumes.

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/rollout/view"
)

// schedule does one round of every controller, and then places the pods that fit somewhere.
func (w *world) schedule() {
	for _, a := range w.apps {
		w.control(a)
		for _, p := range a.pods {
			if p.on != nil || !p.view.Active {
				continue
			}
			if open := slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return !m.takes(p) }); len(open) > 0 {
				w.bind(p, w.prefer(open))
			} else if len(p.object.Status.Conditions) == 0 {
				p.object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node is available"}}
				w.showPod(p)
			}
		}
		w.updateBudget(a)
	}
}

// prefer picks a machine with no soft taint if there is one, as the scheduler's weights all but ensure.
func (w *world) prefer(open []*machine) *machine {
	if untainted := slices.DeleteFunc(slices.Clone(open), func(m *machine) bool { return len(m.node.Taints) > 0 }); len(untainted) > 0 {
		return pick(w, untainted)
	}
	return pick(w, open)
}

// suits reports whether a machine fits the node selector and the volume of one of an app's pods.
func (m *machine) suits(a *app, index int) bool {
	return (a.pool == "" || a.pool == m.pool) && (a.homes[index] == nil || a.homes[index] == m)
}

// takes reports whether the scheduler could put a pod on the machine now. A terminating pod still counts, as it really does.
func (m *machine) takes(p *pod) bool {
	a := p.app
	if m.node == nil || !m.node.Schedulable() || !m.suits(a, p.index) ||
		slices.ContainsFunc(m.node.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule }) {
		return false
	}
	here := slices.ContainsFunc(a.pods, func(other *pod) bool { return other.on == m })
	anywhere := slices.ContainsFunc(a.pods, func(other *pod) bool { return other.on != nil })
	if a.apart && here || a.together && anywhere && !here {
		return false
	}
	return !m.isFull()
}

func (m *machine) isFull() bool {
	return m.room > 0 && len(slices.DeleteFunc(m.podsOn(m), func(other *pod) bool { return other.app.kind == daemonSet })) >= m.room
}

// showRoom is kubelet reporting how many pods the machine takes, daemons included.
func (m *machine) showRoom() {
	var allocatable corev1.ResourceList
	if m.room > 0 {
		daemons := slices.DeleteFunc(slices.Clone(m.apps), func(a *app) bool { return a.kind != daemonSet })
		allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(m.room+len(daemons)), resource.DecimalSI)}
	}
	m.editNode(func(n *corev1.Node) { n.Status.Allocatable = allocatable })
}

func (w *world) bind(p *pod, m *machine) {
	p.on, p.object.Spec.NodeName, p.object.Status.Conditions = m, m.name, nil
	if p.app.storage != noVolume {
		w.provideVolume(p)
	}
	w.showPod(p)
	if m.up && m.node.BootID == m.boot {
		w.run(p)
	}
}

func (p *pod) volume() string { return fmt.Sprint(p.app.name, "-data-", p.index) }

// provideVolume makes the pod's volume, and attaches it if it is not local.
func (w *world) provideVolume(p *pod) {
	object := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: p.volume()}}
	object.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: p.volume()}
	if p.app.storage == localVolume {
		p.app.homes[p.index], object.Spec.Local = p.on, &corev1.LocalVolumeSource{}
		object.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{p.on.name}}},
		}}}}
	}
	volume := cluster.VolumeOf(object)
	w.publish(podFeed, func(s *view.Snapshot) { s.Volumes.Put(volume) })
	if p.app.storage == attachedVolume {
		p.on.attach(string(p.view.UID), p.volume())
	}
}

func (m *machine) attach(name, volume string) {
	m.attached = append(m.attached, name)
	attachment := &cluster.Attachment{Name: name, Node: m.name, Volume: volume}
	m.publish(podFeed, func(s *view.Snapshot) { s.Attachments.Put(attachment) })
}

func (m *machine) detachSoon(name string) {
	m.soon(20*time.Second, func() {
		m.attached = slices.DeleteFunc(m.attached, func(other string) bool { return other == name })
		m.publish(podFeed, func(s *view.Snapshot) { s.Attachments.Delete(cluster.Key{Name: name}) })
	})
}
