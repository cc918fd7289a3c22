package sim

// This file plays the API server and a ReplicaSet in a surge, and judges what comes of it.

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

const hashLabel = "pod-template-hash"

// released reports whether a Deployment's pod no longer matches its ReplicaSet's selector.
func (p *pod) released() bool { return p.app.kind == deployment && p.object.Labels[hashLabel] == "" }

func (w *world) podNamed(key cluster.Key) *pod {
	if at := slices.IndexFunc(w.pods, func(p *pod) bool { return p.view.Key() == key }); at >= 0 {
		return w.pods[at]
	}
	return nil
}

func (c *process) GetPod(_ context.Context, key cluster.Key) (*cluster.Pod, error) {
	delete(c.mustRead, key.String())
	return call(c, false, func() (found *cluster.Pod, _ error) {
		if p := c.podNamed(key); p != nil {
			found = p.view
		}
		return found, nil
	})
}

func (c *process) WritePod(_ context.Context, request action.WritePod) (*cluster.Pod, error) {
	return write(c, request.Pod.Key().String(), func() (*cluster.Pod, error) {
		p := c.podNamed(request.Pod.Key())
		body, err := request.Patch()
		if p == nil || !holds(precondition(body, err), p.object.ResourceVersion) {
			return nil, coordinator.ErrConflict
		}
		var patch corev1.Pod // in which a null reads as an empty value
		if err := json.Unmarshal(body, &patch); err != nil {
			panic(err)
		}
		p.object.Labels, p.object.Annotations = merged(p.object.Labels, patch.Labels), merged(p.object.Annotations, patch.Annotations)
		c.logf("%s: %s %s", c.name, request.Step, p.view.Name)
		c.Reached["event "+string(request.Step)]++
		c.checkPodWrite(p)
		c.showPod(p)
		c.soon(2*time.Second, c.schedule)
		return p.view, nil
	})
}

func merged(stored, patch map[string]string) map[string]string {
	values := map[string]string{}
	maps.Copy(values, stored)
	for key, value := range patch {
		setKey(values, key, value)
	}
	return values
}

func (c *process) CheckSurge(context.Context) (setup cluster.SurgeSetup) {
	c.current.sleep(c.latency(3 * time.Second))
	if !c.settings.maySurge {
		setup.Problem = errors.New("the component is not installed")
	}
	return setup
}

// claimPods is a ReplicaSet releasing and adopting pods. Of two with one index, it deletes one that is not ready, or else either, and asks no budget.
func (w *world) claimPods(a *app) {
	for _, p := range a.pods {
		switch owned := p.object.OwnerReferences != nil; {
		case owned && p.released():
			p.object.OwnerReferences = nil
			w.showPod(p)
		case !owned && !p.released() && p.view.Active:
			p.object.OwnerReferences = a.ownerOfPods(p.revision)
			w.showPod(p)
			at := slices.IndexFunc(a.pods, func(other *pod) bool {
				return other != p && other.index == p.index && other.view.Active && !other.released() && (other.revision == p.revision || p.index < a.replaced)
			})
			if at < 0 {
				continue
			}
			surplus := a.pods[at]
			if surplus.revision != p.revision || surplus.view.Ready && (!p.view.Ready || w.chance(0.5)) {
				surplus = p
			}
			w.logf("%s: adopts %s, and deletes %s", a.name, p.view.Name, surplus.view.Name)
			w.terminate(surplus)
		}
	}
}

// deleteDeployment also does the garbage collector's part, which leaves a pod that has no owner.
func (w *world) deleteDeployment(a *app) {
	a.deleted, a.replicas, a.changed = true, 0, w.now
	for _, p := range a.pods {
		if p.object.OwnerReferences != nil && p.view.Active {
			w.terminate(p)
		}
	}
	w.publish(podFeed, func(s *view.Snapshot) {
		s.Deployments.Delete(cluster.Key{Namespace: "default", Name: a.name})
		s.Budgets.Delete(cluster.Key{Namespace: "default", Name: a.name})
		for revision := range 2 {
			s.ReplicaSets.Delete(cluster.Key{Namespace: "default", Name: a.ownerOfPods(revision)[0].Name})
		}
	})
}

func (w *world) checkPodWrite(p *pod) {
	a := p.app
	switch {
	case !p.released():
	case p.object.Annotations[protocol.KeySurged] == "":
		w.violate("9: %s is out of its ReplicaSet, with no record of that", p.view.Name)
	case !p.intended:
		w.violate("9: %s is taken out of its ReplicaSet, though no turn has recorded that it may be", p.view.Name)
	case a.recreate || !w.settings.maySurge || w.calm && !a.surge && (a.replicas < 2 || a.shape == allowsNone) && a.changed.IsZero():
		w.violate("Serving: %s is surged against its owner's word", p.view.Name)
	}
}

// judgeSurge is asked as a pod that serves is evicted in a calm run.
func (w *world) judgeSurge(p *pod) {
	if a := p.app; a.surge && a.replicas == 1 && a.serving() == 1 && !p.on.hasWaited() {
		w.violate("Serving: %s asks for a surge, and is left with no ready pod", a.name)
	}
}

func (w *world) checkNoPodLeft() {
	for _, p := range w.pods {
		if p.view.Active && p.app.kind == deployment && (p.object.OwnerReferences == nil || p.object.Annotations[protocol.KeySurged] != "") {
			w.violate("9: %s is left in mid-surge", p.view.Name)
		}
	}
}
