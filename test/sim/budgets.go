package sim

// This file plays the disruption controller, and the API server's side of an eviction.

import (
	"errors"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/drain"
)

type budgetShape int

const (
	// allowsAll is minAvailable: 0, which a fault can shut.
	allowsAll budgetShape = iota
	// allowsOne is maxUnavailable: 1.
	allowsOne
	// opensOnCordon allows one, but only while a pod is on a cordoned node, as the operators of some databases have it.
	opensOnCordon
	// allowsNone is maxUnavailable: 0.
	allowsNone
	// doubled is two budgets that select the same pods.
	doubled
)

// budget is an app's PodDisruptionBudget.
type budget struct {
	shape budgetShape
	// alwaysAllow is unhealthyPodEvictionPolicy: AlwaysAllow.
	alwaysAllow bool
	status      struct {
		shape            budgetShape
		healthy, desired int
		published        bool
	}
	budgetShut bool
}

func (w *world) updateBudget(a *app) {
	if a.replicas == 0 {
		return
	}
	status, cordoned := a.status, false
	status.shape, status.healthy, status.published = a.shape, 0, true
	for _, p := range a.pods {
		if p.view.Ready {
			status.healthy++
		}
		cordoned = cordoned || p.on != nil && p.on.node != nil && p.on.node.Cordoned
	}
	switch {
	case a.budgetShut || a.shape == allowsNone || a.shape == opensOnCordon && !cordoned:
		status.desired = max(a.replicas, status.healthy)
	case a.shape == allowsAll:
		status.desired = 0
	default:
		status.desired = a.replicas - 1
	}
	if status == a.status {
		return
	}
	a.status = status
	first, second := w.describeBudget(a, a.name), w.describeBudget(a, a.name+"-too")
	w.publish(podFeed, func(s *view.Snapshot) {
		s.Budgets.Put(first)
		if s.Budgets.Delete(second.Key()); status.shape == doubled {
			s.Budgets.Put(second)
		}
	})
}

func (w *world) describeBudget(a *app, name string) *cluster.Budget {
	object := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, ResourceVersion: w.resourceVersion()},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: a.selector()},
		Status: policyv1.PodDisruptionBudgetStatus{
			CurrentHealthy: int32(a.status.healthy), DesiredHealthy: int32(a.status.desired), DisruptionsAllowed: int32(max(0, a.status.healthy-a.status.desired)),
		},
	}
	if a.shape == allowsNone {
		object.Spec.MaxUnavailable = new(intstr.FromInt32(0))
	}
	if a.alwaysAllow || a.shape == allowsAll {
		object.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return cluster.BudgetOf(object)
}

// refusal gives the API server's answer to a pod's eviction, if that would be no.
func (p *pod) refusal() drain.Why {
	a, status := p.app, p.app.status
	switch {
	case a.refusesEviction:
		return drain.Refused
	case a.replicas == 0 || !p.view.Active || p.boot == "": // no budget is asked about a pod that is Pending or terminating
		return ""
	case a.shape == doubled:
		return drain.Refused
	case !p.view.Ready && (a.alwaysAllow || a.shape == allowsAll || status.desired > 0 && status.healthy >= status.desired):
		return ""
	case status.healthy <= status.desired:
		return drain.Budget
	}
	return ""
}

// evict gives the zero answer for a pod that is gone.
func (w *world) evict(by string, asked drain.Pod) drain.Remaining {
	at := slices.IndexFunc(w.pods, func(p *pod) bool { return p.view.UID == asked.UID })
	if at < 0 {
		return drain.Remaining{}
	}
	p := w.pods[at]
	if why := p.refusal(); why != "" {
		return drain.Remaining{Pod: asked, Why: why, Budget: p.app.name, Err: errors.New("the eviction is refused")}
	}
	if p.view.Active {
		w.logf("%s: evicts %s from %s", by, asked.Name, p.on.name)
		w.checkEviction(p)
		w.terminate(p)
		w.schedule()
	}
	return drain.Remaining{Pod: asked, Why: drain.Leaving}
}
