package drain

import (
	"cmp"
	"slices"
)

// Why is the reason that a pod is still on the node.
type Why string

// The reasons that a pod remains.
const (
	Leaving    Why = "Leaving"    // evicted or deleted, but not gone yet
	Deferred   Why = "Deferred"   // its eviction was not requested in this pass
	Budget     Why = "Budget"     // its disruption budget allows no eviction now
	Bare       Why = "Bare"       // nothing would replace it, and Rules.EvictBare is off
	EmptyDir   Why = "EmptyDir"   // it would lose data, and Rules.EvictEmptyDir is off
	Refused    Why = "Refused"    // the API server said no, for another cause than a budget
	Unanswered Why = "Unanswered" // the eviction may or may not have happened
)

// Remaining is a pod that must still leave before the node is drained.
type Remaining struct {
	Pod Pod
	Why Why
	// Budget names the PodDisruptionBudget that refused, if the server did.
	Budget string
	// Err is what the eviction returned, if it failed.
	Err error
}

// Result lists the pods that remain, by namespace and name.
type Result struct {
	Remaining []Remaining
}

// Drained reports whether only pods that may stay are left.
func (r Result) Drained() bool { return len(r.Remaining) == 0 }

// Protects reports whether a pod would have to leave but the rules forbid
// evicting it, and why. Ask before cordoning: such a drain cannot finish.
func (r Rules) Protects(pod Pod) (Why, bool) {
	var why Why
	switch {
	case pod.bare && !r.EvictBare:
		why = Bare
	case pod.emptyDir && !r.EvictEmptyDir:
		why = EmptyDir
	}
	if why == "" || r.Classify(pod) != Ordinary {
		return "", false
	}
	return why, true
}

// Plan says which of a node's pods [Pass] would evict now, and why the others
// remain. Critical pods wait until the ordinary ones are gone, since those may
// need them to shut down. While the rules protect any pod, nothing is evicted:
// that drain could not finish.
func (r Rules) Plan(pods []Pod) (evict []Pod, rest Result) {
	var due []Pod
	var ordinaryLeft, protected bool
	for _, pod := range pods {
		class := r.Classify(pod)
		if class.Stays() {
			continue
		}
		ordinaryLeft = ordinaryLeft || !pod.critical
		switch why, protects := r.Protects(pod); {
		case class == Terminating:
			rest.add(pod, Leaving)
		case protects:
			rest.add(pod, why)
			protected = true
		default:
			due = append(due, pod)
		}
	}
	slices.SortFunc(due, byName)
	for _, pod := range due {
		if protected || pod.critical && ordinaryLeft {
			rest.add(pod, Deferred)
		} else {
			evict = append(evict, pod)
		}
	}
	rest.sort()
	return evict, rest
}

func (r *Result) add(pod Pod, why Why) {
	r.Remaining = append(r.Remaining, Remaining{Pod: pod, Why: why})
}

func (r *Result) sort() {
	slices.SortFunc(r.Remaining, func(a, b Remaining) int { return byName(a.Pod, b.Pod) })
}

func byName(a, b Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
