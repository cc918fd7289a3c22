package admission

// This file sets a forecast up, and sums it up. forecaster.go runs it.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/ledger"
)

// Expected is what would become of a node, if nothing else changed.
type Expected struct {
	Candidate
	// Goes is false if the node gets no turn until someone acts.
	Goes bool
	// Alone means that no other node would hold a slot beside it.
	Alone bool
	// NotBefore is when its waits are over and its window is open. It is zero if it has no such wait.
	NotBefore time.Time
	// Timed means that nothing of unknown length comes before its turn. Otherwise Start and End are only the earliest possible.
	Timed      bool
	Start, End time.Time
	// Window is the one that the turn starts in.
	Window policy.Span
}

// Deadlines holds, by node, when patchWithin ends.
type Deadlines map[string]time.Time

// Forecast is how the turns that are wanted now would go.
type Forecast struct {
	protocol.Forecast
	// Running are the turns that are under way. Waiting are the candidates in the order of their admission, and then those that get none.
	Running, Waiting []Expected
	// Late are the nodes that would miss patchWithin if they kept to the windows.
	Late Deadlines
	// Assumptions are sentences.
	Assumptions []string
	// Work counts the times that a node was looked at, which is what the forecast cost.
	Work int
}

// Forecast runs admission forward in time, with the turn times that the cluster has measured.
func (c *Checker) Forecast(queue Queue, running Running) Forecast {
	queue = slices.Clone(queue)
	for i, candidate := range queue {
		if failing := c.drainWouldFail(candidate.Node); failing != nil {
			queue[i].Conditions = append(slices.Clip(candidate.Conditions), *failing)
		}
	}
	forecast := c.newForecaster(queue, running, nil).run()
	late := c.findLate(&forecast, queue, running)
	if len(late) > 0 && c.Policy.OnLate == policy.IgnoreWindows {
		work := forecast.Work
		forecast = c.newForecaster(queue, running, late).run()
		forecast.Work += work
	}
	forecast.Late, forecast.Assumptions = late, c.assumptions(forecast, late)
	return forecast
}

// drainWouldFail names a pod that the API server refuses to evict. It keeps no node
// from being cordoned, since an operator may remove its budget when it sees the cordon.
func (c *Checker) drainWouldFail(node *cluster.Node) *protocol.Condition {
	rules := c.DrainRules(node)
	for _, pod := range c.PodsOn(node.Name) {
		if budgets := c.OverlappingBudgets(pod); budgets != nil && !c.Stays(rules, pod) {
			return fails(protocol.DrainFailing, "Each drain would fail, because pod %s has more than one PodDisruptionBudget (%s); make only one of them select it.", pod.Pod, phrase.List(budgets))
		}
	}
	return nil
}

// findLate goes by the best case for a node that has no time: that people act as soon as the roll needs them.
// It also asks for a decision when such a node would run out of time.
func (c *Checker) findLate(forecast *Forecast, queue Queue, running Running) Deadlines {
	if c.Policy.PatchWithin == 0 {
		return nil
	}
	late, bestCase := Deadlines{}, map[*cluster.Node]Expected{}
	if forecast.Unknown != "" {
		f := c.newForecaster(queue, running, nil)
		f.promptPeople = true
		best := f.run()
		forecast.Work += best.Work
		for _, expected := range best.Waiting {
			bestCase[expected.Node] = expected
		}
	}
	for _, expected := range slices.Concat(forecast.Running, forecast.Waiting) {
		node := expected.Node
		deadline, has := c.deadline(node)
		if best, found := bestCase[node]; found && !expected.Timed {
			expected.Start, expected.End = best.Start, best.End
		}
		if has && (expected.End.IsZero() || expected.End.After(deadline)) {
			late[node.Name] = deadline
		} else if has && !expected.Timed {
			c.WakeAt(deadline.Add(time.Second - expected.End.Sub(expected.Start)))
		}
	}
	return late
}

func (c *Checker) deadline(node *cluster.Node) (_ time.Time, has bool) {
	if node == nil || node.Need() == "" || node.Terminating {
		return time.Time{}, false
	}
	return c.Deadline(node.Report.NeedSince)
}

// IsNoLongerLate reports whether the node that is about to get a slot would ignore the windows only because of an outdated
// forecast, such as one from before a pause was lifted. It makes a new one, unless no window opens before the deadline.
func (c *Checker) IsNoLongerLate(name string, queue Queue, running Running) bool {
	node := c.Node(name)
	if node == nil || !c.ignoresWindows(Subject{Node: node}) {
		return false
	}
	deadline, has := c.deadline(node)
	if !has {
		return true
	}
	if span, found := c.schedule(c.ownScheduleKey(node)).Next(c.Now()); !found || latest(span.Start, c.Now()).After(deadline) {
		return false
	}
	_, late := c.Forecast(queue, running).Late[name]
	return !late
}

func (c *Checker) assumptions(forecast Forecast, late Deadlines) (sentences []string) {
	times := map[protocol.Scope]ledger.TurnTime{}
	var gated, awaitsPods bool
	for _, expected := range slices.Concat(forecast.Running, forecast.Waiting) {
		if node := expected.Node; node != nil && expected.Goes {
			times[c.ledger.ScopeOf(node)] = c.ledger.TurnTimeOf(node)
			gates := &c.Settings(node).Gates
			gated, awaitsPods = gated || gates.Prometheus.URL != "" || len(gates.Objects) > 0, awaitsPods || expected.hasReason(protocol.AwaitingPods)
		}
	}
	if len(times) == 0 {
		return nil
	}
	for _, scope := range slices.SortedFunc(maps.Keys(times), func(a, b protocol.Scope) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Group, b.Group))
	}) {
		whose, basis := string(scope.Role)+" node", "as this cluster has measured"
		if scope.Group != "" {
			whose += " of group " + protocol.Clean(scope.Group)
		}
		if !times[scope].Measured {
			basis = "which is a guess, since no turn has been measured yet"
		} else if times[scope].Borrowed {
			basis = "going by the turns of other nodes"
		}
		sentences = append(sentences, fmt.Sprintf("The turn of a %s takes %s, %s.", whose, max(times[scope].Whole.Round(time.Second), time.Second), basis))
	}
	sentences = append(sentences, "Every turn ends well, the cluster stays healthy, and no other node comes to want a turn.")
	if c.Policy.Canary.SoakTime > 0 {
		sentences = append(sentences, "A soak starts as the pods are placed now. Pods that move during the roll can make it start later.")
	}
	if gated {
		sentences = append(sentences, "The gates on Prometheus and on objects are open.")
	}
	if awaitsPods {
		sentences = append(sentences, "A node that already waits for its pods does so for as long as it may. The pods of any other have finished by its turn.")
	}
	if len(late) > 0 && c.Policy.OnLate == policy.IgnoreWindows {
		sentences = append(sentences, fmt.Sprintf("The windows do not apply to the %s that would be late (onLate).", phrase.Count(len(late), "node")))
	}
	return sentences
}
