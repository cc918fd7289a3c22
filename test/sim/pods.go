package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/drain"
)

// app is a ReplicaSet or a DaemonSet, or with no replicas the name of a stray pod.
type app struct {
	name                   string
	daemon                 bool
	replicas, minAvailable int
	warmUp                 time.Duration
	volume                 bool
	// allowed is its budget's status.
	allowed int

	// What faults have set.
	budgetShut, neverReady, refusesEviction bool
}

type pod struct {
	app    *app
	object corev1.Pod
	view   *cluster.Pod
	on     *machine
	// boot is that of its running container.
	boot protocol.BootID
}

// serving is the truth, whatever the API still says.
func (p *pod) serving() bool { return p.view.Ready && p.on.up && p.boot == p.on.boot }

func (w *world) addApp(a *app) {
	a.allowed, w.apps = -1, append(w.apps, a)
	w.publish(podFeed, func(s *view.Snapshot) {
		if a.daemon {
			s.DaemonSets.Put(&cluster.DaemonSet{Namespace: "default", Name: a.name, UID: types.UID(a.name)})
		} else {
			s.ReplicaSets.Put(&cluster.Controller{Namespace: "default", Name: a.name, UID: types.UID(a.name), Replicas: a.replicas})
		}
	})
	w.schedule()
	for _, p := range w.podsOf(a) {
		w.setReady(p, true)
	}
}

func (w *world) podsOn(m *machine) []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.on != m })
}

func (w *world) podsOf(a *app) []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.app != a || !p.view.Active })
}

// schedule plays the controllers and the scheduler.
func (w *world) schedule() {
	var open []*machine
	for _, m := range w.machines {
		if m.node != nil && m.node.Schedulable() {
			open = append(open, m)
		}
	}
	for _, a := range w.apps {
		pods := w.podsOf(a)
		for _, m := range w.machines {
			if a.daemon && m.node != nil && !slices.ContainsFunc(pods, func(p *pod) bool { return p.on == m }) {
				w.addPod(a, m, nil)
			}
		}
		for i := len(pods); i < a.replicas && len(open) > 0; i++ {
			w.addPod(a, pick(w, open), nil)
		}
	}
}

func (w *world) addPod(a *app, m *machine, change func(*corev1.Pod)) *pod {
	name := fmt.Sprint(a.name, "-", w.next())
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: a.name, UID: types.UID(a.name), Controller: new(true)}
	if a.daemon {
		owner.Kind = "DaemonSet"
	}
	p := &pod{app: a, on: m, object: corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(name),
			Labels: map[string]string{"app": a.name}, OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: corev1.PodSpec{NodeName: m.name},
	}}
	if change != nil {
		change(&p.object)
	}
	w.pods = append(w.pods, p)
	w.showPod(p)
	if m.up && m.node.BootID == m.boot {
		w.run(p)
	}
	return p
}

// run is kubelet starting a pod's container, or ending one that is terminating.
func (w *world) run(p *pod) {
	if !p.view.Active {
		w.remove(p)
		return
	}
	p.boot, p.object.Status.Phase = p.on.boot, corev1.PodRunning
	p.object.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: fmt.Sprint(w.next())}}
	w.setReady(p, false)
	w.after(p.app.warmUp, p.on.during(func() { w.probe(p) }))
}

func (w *world) probe(p *pod) {
	broken := p.app.neverReady || p.app.daemon && w.breaksPods && p.on.running == w.badVersion
	if !broken && !p.view.Ready && p.on.up && p.boot == p.on.boot {
		w.setReady(p, true)
	}
}

func (w *world) setReady(p *pod, ready bool) {
	p.object.Status.Conditions = nil
	if ready {
		p.object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	w.showPod(p)
}

func (w *world) showPod(p *pod) {
	if !slices.Contains(w.pods, p) {
		return
	}
	reduced := cluster.PodOf(&p.object)
	p.view = reduced
	w.publish(podFeed, func(s *view.Snapshot) { s.Pods.Put(reduced) })
	w.updateBudget(p.app)
}

func (w *world) remove(p *pod) {
	if !slices.Contains(w.pods, p) {
		return
	}
	w.pods = slices.DeleteFunc(w.pods, func(other *pod) bool { return other == p })
	key, node := p.view.Key(), p.on.name
	w.publish(podFeed, func(s *view.Snapshot) {
		s.Pods.Delete(key)
		if p.app.volume {
			s.Attachments.Put(&cluster.Attachment{Name: key.Name, Node: node, Volume: key.Name})
		}
	})
	if p.app.volume {
		w.soon(20*time.Second, func() {
			w.publish(podFeed, func(s *view.Snapshot) { s.Attachments.Delete(cluster.Key{Name: key.Name}) })
		})
	}
	w.updateBudget(p.app)
	w.schedule()
}

func (w *world) updateBudget(a *app) {
	allowed := -a.minAvailable
	for _, p := range w.pods {
		if p.app == a && p.view.Ready {
			allowed++
		}
	}
	if allowed = max(allowed, 0); a.budgetShut {
		allowed = 0
	}
	if allowed == a.allowed || a.replicas == 0 {
		return
	}
	a.allowed = allowed
	budget := cluster.BudgetOf(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: a.name, ResourceVersion: w.resourceVersion()},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(allowed)},
	})
	w.publish(podFeed, func(s *view.Snapshot) { s.Budgets.Put(budget) })
}

// evict gives the zero answer for a pod that is gone.
func (w *world) evict(by string, asked drain.Pod) drain.Remaining {
	at := slices.IndexFunc(w.pods, func(p *pod) bool { return p.view.UID == asked.UID })
	if at < 0 {
		return drain.Remaining{}
	}
	p := w.pods[at]
	switch {
	case p.app.refusesEviction:
		return drain.Remaining{Pod: asked, Why: drain.Refused, Err: errors.New("two budgets")}
	case p.view.Ready && p.app.replicas > 0 && p.app.allowed == 0:
		return drain.Remaining{Pod: asked, Why: drain.Budget, Budget: p.app.name, Err: errors.New("no disruption allowed")}
	case p.view.Active:
		w.logf("%s: evicts %s from %s", by, asked.Name, p.on.name)
		w.checkEviction(p)
		p.object.DeletionTimestamp = new(metav1.NewTime(w.now))
		w.showPod(p)
		w.schedule()
		w.soon(15*time.Second, p.on.during(func() { w.remove(p) }))
	}
	return drain.Remaining{Pod: asked, Why: drain.Leaving}
}
