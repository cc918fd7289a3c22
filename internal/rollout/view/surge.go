package view

import (
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/rollout/action"
)

// surgeSetupTTL is how long the setup of surges is good for an admission, or for detaching a pod.
const surgeSetupTTL = 20 * time.Second

// SurgeSetup gives what is known of the setup, and assumes the best until something is. Only a decision
// that has called it asks the API server again, so a cluster with nothing to surge pays no request.
func (v View) SurgeSetup() cluster.SurgeSetup {
	if *v.readSurge = true; v.Surge == nil {
		return cluster.SurgeSetup{}
	}
	return *v.Surge
}

// SurgeSetupIsStale reports whether the decision has so far depended on a setup that is too old to act on.
func (v View) SurgeSetupIsStale() bool {
	return *v.readSurge && (v.Surge == nil || v.Now().Sub(v.Surge.Asked).Abs() > surgeSetupTTL)
}

// SurgeProbes gives the probe that renews such a setup.
func (v View) SurgeProbes() []action.Action {
	if !v.SurgeSetupIsStale() {
		return nil
	}
	return []action.Action{action.CheckSurge{}}
}

// WritePod gives a write to a pod, on the condition that its Node stays as it is.
func (v View) WritePod(step action.Step, pod *cluster.Pod) action.WritePod {
	write := action.WritePod{Step: step, Pod: pod}
	if node := v.Node(pod.Node); node != nil {
		write.NodeVersion = node.ResourceVersion
	}
	return write
}
