package admission

// The forecaster admits nodes to a copy of the ledger, on a clock of its own. It asks the same functions as Admit does,
// but once for a whole batch of equals, since asking again after each of 5,000 turns would take minutes.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/ledger"
)

const (
	// smallCluster is the most nodes for which a forecast also looks at where their pods could go.
	smallCluster = 100
	// maxWaitEnds bounds the distinct times at which waits end. More are rounded up, since each makes the forecaster order the queue again.
	maxWaitEnds = 64
)

type forecaster struct {
	Checker
	// now is the ledger at the real time.
	now     *ledger.Ledger
	pending []*pendingTurn
	// running is in the order of each turn's next step.
	running []runningTurn
	// overdue means that a running turn needs a person, and so lets no other join it.
	overdue bool
	// promptPeople means that whoever is needed acts at once, and not only when nothing else is left to happen.
	promptPeople bool
	// reorder means that something has happened which may change who goes next.
	reorder bool
	// waited is when the waits of the nodes so far have ended, leaving their turns aside.
	waited time.Time
	opened map[scheduleKey]window
	result Forecast
}

type pendingTurn struct {
	Candidate
	ledger.TurnTime
	schedule scheduleKey
	// waitsEnd is when its timed conditions have ended, and notBefore is the same with its window.
	waitsEnd, notBefore time.Time
	// unknown is a condition with no known end, and stuck means that only someone's work on the node ends it.
	unknown        *protocol.Condition
	stuck, started bool
}

type runningTurn struct {
	node *cluster.Node
	slot protocol.Slot
	// next is its commit if the slot is not committed, and otherwise its end. It is zero if that needs a person.
	next, end time.Time
	// backsOut means that it is really being backed out.
	backsOut bool
	// of is nil for a turn that is really under way.
	of *pendingTurn
}

func (c *Checker) newForecaster(queue Queue, running Running, late Deadlines) *forecaster {
	f := &forecaster{Checker: *c, now: c.ledger, opened: map[scheduleKey]window{}, overdue: len(running.Overdue) > 0}
	f.ledger, f.late, f.View = c.ledger.Copy(), late, c.At(c.Now())
	f.ledger.SupposeTime(f.View)
	for _, slot := range c.ledger.Slots() {
		f.addHolder(slot, slices.Contains(running.Overdue, slot.Node) || slices.Contains(running.Halting, slot.Node), c.conditions)
	}
	for _, candidate := range queue {
		f.pending = append(f.pending, f.describe(candidate))
	}
	f.roundWaits()
	return f
}

// addHolder expects a turn that is behind its usual time to take the usual time for the rest.
func (f *forecaster) addHolder(slot protocol.Slot, needsPerson bool, conditionsOf func(*cluster.Node) []protocol.Condition) {
	turn := runningTurn{node: f.HolderOf(slot), slot: slot}
	switch node := turn.node; {
	case node == nil || needsPerson || slot.Maintenance && node.WantsMaintenance():
	case node.Turn != nil && node.Turn.ID == slot.Turn && (node.Turn.Phase == protocol.BackingOut || node.Turn.Outcome == protocol.OutcomeBackedOut):
		turn.backsOut, turn.next, turn.end = true, f.Now(), f.Now()
		if node.WantsTurn() {
			f.pending = append(f.pending, f.describe(Candidate{node, conditionsOf(node)}))
		}
	default:
		usual, granted := f.now.TurnTimeOf(node), time.Time{}
		if node.Turn != nil && node.Turn.ID == slot.Turn {
			granted = cmp.Or(node.Turn.Times[protocol.Rebooting], node.Turn.Times[protocol.Verifying])
		}
		granted = cmp.Or(granted, latest(slot.Admitted.Add(usual.Grant), f.Now()))
		turn.end = latest(granted.Add(usual.Whole-usual.Grant), f.Now())
		if turn.next = turn.end; !slot.Committed && !slot.Maintenance {
			turn.next = latest(granted, f.Now())
		}
	}
	f.result.Running = append(f.result.Running, Expected{
		Candidate: Candidate{Node: turn.node}, Goes: true, Alone: slot.Alone, Timed: !turn.end.IsZero(), Start: slot.Admitted, End: cmp.Or(turn.end, f.Now()),
	})
	f.addRunning(turn)
}

// describe sorts a candidate's conditions. Those that depend on the time or on other turns are left to be asked again as the forecast runs.
func (f *forecaster) describe(candidate Candidate) *pendingTurn {
	node := candidate.Node
	p := &pendingTurn{Candidate: candidate, TurnTime: f.now.TurnTimeOf(node), schedule: f.scheduleKeyOf(Subject{Node: node}), stuck: !candidate.Eligible()}
	var windowOpens time.Time
	for _, condition := range candidate.Conditions {
		switch reason := condition.Reason; {
		case reason == protocol.OutsideWindow && p.schedule.late:
		case reason == protocol.OutsideWindow || reason == protocol.Soaking:
			windowOpens = latest(windowOpens, condition.Until)
		case !condition.Until.IsZero():
			p.waitsEnd = latest(p.waitsEnd, condition.Until)
		case reason == protocol.ClusterUnhealthy: // it does not mend itself, unless a running turn is its cause
			p.stuck = p.stuck || len(f.now.Slots()) == 0
		case !slices.Contains([]protocol.Reason{protocol.Queued, protocol.AwaitingApproval, protocol.AwaitingPods, protocol.RecentlyBooted}, reason):
			p.unknown = cmp.Or(p.unknown, &condition)
		}
	}
	if p.notBefore = latest(p.waitsEnd, windowOpens); !p.notBefore.IsZero() {
		p.notBefore = cmp.Or(f.windowFor(p, p.notBefore).opens, p.notBefore)
	}
	return p
}

func (f *forecaster) roundWaits() {
	distinct := map[time.Time]bool{}
	for _, p := range f.pending {
		distinct[p.waitsEnd] = true
	}
	delete(distinct, time.Time{})
	ends := slices.SortedFunc(maps.Keys(distinct), time.Time.Compare)
	step := len(ends)/maxWaitEnds + 1
	for _, p := range f.pending {
		if at, found := slices.BinarySearchFunc(ends, p.waitsEnd, time.Time.Compare); found {
			p.waitsEnd = ends[min(at/step*step+step, len(ends))-1]
		}
	}
}

func (f *forecaster) run() Forecast {
	began := f.Now()
	for horizon := began.AddDate(policy.HorizonYears, 0, 0); f.Now().Before(horizon); {
		f.reorder = false
		f.pending = slices.DeleteFunc(f.pending, func(p *pendingTurn) bool { return p.started })
		if next := f.nextBatch(); len(next.turns) > 0 {
			f.startBatch(next)
		} else if acted := f.promptPeople && !f.hasSteps() && f.supposeAPerson(); !acted && !f.advance(next.until) && !f.supposeAPerson() {
			break
		}
	}
	f.sumUp(began)
	return f.result
}

// batch is the nodes of one rank and zone that would go next, in their order.
type batch struct {
	turns []*pendingTurn
	// until is when a wait ends, or a window opens for a node that is outside the batch. It is zero if that never happens.
	until time.Time
	// mixed means that not all the nodes that are due have the same windows.
	mixed bool
}

func (f *forecaster) nextBatch() (next batch) {
	f.result.Work += len(f.pending)
	endsAt := func(t time.Time) {
		if t.After(f.Now()) && (next.until.IsZero() || t.Before(next.until)) {
			next.until = t
		}
	}
	var earliest map[string]*cluster.Node
	if len(f.Policy.Groups) > 0 {
		earliest = f.earliestPending(f.queue())
	}
	var due []*cluster.Node
	turns, schedules := map[*cluster.Node]*pendingTurn{}, map[scheduleKey]bool{}
	for _, p := range f.pending {
		if endsAt(p.waitsEnd); f.waits(p) || f.aheadOf(p.Node, earliest) != nil {
			continue
		}
		if condition := f.heldByRoll(p.Node); condition != nil {
			endsAt(condition.Until)
			continue
		}
		schedules[p.schedule] = true
		if opens := f.windowFor(p, f.Now()).opens; opens.Equal(f.Now()) {
			due, turns[p.Node] = append(due, p.Node), p
		} else {
			endsAt(opens)
		}
	}
	if next.mixed = len(schedules) > 1; len(due) == 0 {
		return next
	}
	best := f.bestRanked(due)
	first := f.first(best)
	for _, node := range append([]*cluster.Node{first}, f.followers(best, first)...) {
		next.turns = append(next.turns, turns[node])
	}
	return next
}

func (f *forecaster) waits(p *pendingTurn) bool {
	return p.stuck || p.unknown != nil || p.waitsEnd.After(f.Now())
}

// queue gives the pending nodes with the conditions that they still have.
func (f *forecaster) queue() Queue {
	queue := make(Queue, len(f.pending))
	for i, p := range f.pending {
		if queue[i].Node = p.Node; f.waits(p) {
			queue[i].Conditions = p.Conditions
		}
	}
	return queue
}

// heldByRoll asks the checks that depend on the turns so far.
func (f *forecaster) heldByRoll(node *cluster.Node) *protocol.Condition {
	if node.WantsMaintenance() {
		return nil
	}
	s := Subject{Node: node}
	return cmp.Or(f.awaitsApproval(s), f.awaitsCanaryGroup(s), f.isSoaking(s))
}

func (f *forecaster) startBatch(b batch) {
	for _, p := range b.turns {
		for {
			switch window := f.windowFor(p, f.Now()); {
			case f.reorder || !b.until.IsZero() && !f.Now().Before(b.until) || !window.opens.Equal(f.Now()) && (b.mixed || window.opens.IsZero()):
				return
			case !window.opens.Equal(f.Now()):
				f.advance(earliestSet(window.opens, b.until))
				continue
			case !f.hasRoom(p.Node):
				if !f.hasSteps() || !f.advance(b.until) {
					f.supposeAPerson()
				}
				continue
			default:
				f.start(p, window.Span)
			}
			break
		}
	}
}

func (f *forecaster) hasRoom(node *cluster.Node) bool {
	return len(f.ledger.Slots()) == 0 || !f.overdue && f.mayJoinSlots(node) && (len(f.AllNodes()) > smallCluster || f.leavesRoomForPods(node))
}

func (f *forecaster) start(p *pendingTurn, window policy.Span) {
	f.result.Work += 1 + len(f.running)/100
	turn := runningTurn{node: p.Node, slot: f.ledger.SupposeAdmission(p.Node), end: f.Now().Add(p.Whole), of: p}
	expected := Expected{Candidate: p.Candidate, Goes: true, Alone: turn.slot.Alone, Timed: f.result.Unknown == "", Start: f.Now(), End: turn.end, Window: window}
	if f.waited = latest(f.waited, p.notBefore); !f.waited.IsZero() {
		expected.NotBefore = cmp.Or(f.windowFor(p, f.waited).opens, f.waited)
	}
	switch {
	case turn.slot.Maintenance:
		turn.end, expected.End = time.Time{}, f.Now().Add(p.Grant)
	case turn.slot.Committed:
		turn.next = turn.end
	default:
		turn.next = f.Now().Add(p.Grant)
	}
	p.started, f.result.Waiting = true, append(f.result.Waiting, expected)
	f.addRunning(turn)
}

func (f *forecaster) addRunning(turn runningTurn) {
	at, _ := slices.BinarySearchFunc(f.running, turn.next, func(other runningTurn, next time.Time) int {
		if other.next.IsZero() || !next.IsZero() && other.next.After(next) {
			return 1
		}
		return -1
	})
	f.running = slices.Insert(f.running, at, turn)
}

// hasSteps reports whether some running turn moves on with no person.
func (f *forecaster) hasSteps() bool { return len(f.running) > 0 && !f.running[0].next.IsZero() }

// advance moves the clock to the next step of a running turn and takes that, unless another time comes sooner. It reports false if there is neither.
func (f *forecaster) advance(until time.Time) bool {
	var step time.Time
	if len(f.running) > 0 {
		step = f.running[0].next
	}
	to := earliestSet(step, until)
	if to.IsZero() {
		return false
	}
	f.View = f.At(latest(to, f.Now()))
	if f.ledger.SupposeTime(f.View); !to.Equal(step) {
		return true
	}
	turn := f.running[0]
	f.running = f.running[1:]
	switch proofs := slices.Clone(f.ledger.Roll().Proofs); {
	case turn.backsOut:
		f.ledger.SupposeEnd(nil, turn.slot)
	case turn.slot.Committed || turn.slot.Maintenance:
		f.end(turn)
	case f.ledger.SupposeCommit(turn.node, turn.slot.Turn):
		turn.slot.Committed, turn.next = true, turn.end
		f.reorder = f.reorder || !slices.Equal(proofs, f.ledger.Roll().Proofs) || len(f.AllNodes()) <= smallCluster
		f.addRunning(turn)
	default: // it has handed a pod over, and goes again after the soak
		f.backOut(turn)
	}
	return true
}

func (f *forecaster) end(turn runningTurn) {
	proofs := len(f.ledger.Roll().Proofs)
	if f.ledger.SupposeEnd(turn.node, turn.slot); f.result.Unknown != "" {
		f.ledger.SupposeApproval() // the times are unknown already, and no checkpoint changes the order
	}
	roll := f.ledger.Roll()
	f.reorder = f.reorder || len(roll.Proofs) != proofs || roll.Checkpoint != nil || len(f.AllNodes()) <= smallCluster
}

func (f *forecaster) backOut(turn runningTurn) {
	p := cmp.Or(turn.of, f.describe(Candidate{Node: turn.node}))
	isIts := func(e Expected) bool { return e.Node == turn.node }
	f.result.Waiting = slices.DeleteFunc(f.result.Waiting, isIts)
	if p.started, f.reorder = false, true; !slices.Contains(f.pending, p) {
		f.pending = append(f.pending, p)
	}
}

// supposeAPerson gets past one thing of unknown length, so that the order of the rest can still be told. It reports false if nothing is left that would help.
func (f *forecaster) supposeAPerson() bool {
	waiting := slices.IndexFunc(f.pending, func(p *pendingTurn) bool { return !p.started && !p.stuck })
	unknown := slices.IndexFunc(f.pending, func(p *pendingTurn) bool { return !p.stuck && p.unknown != nil })
	var why string
	switch checkpoint := f.ledger.Roll().Checkpoint; {
	case len(f.running) > 0 && (waiting >= 0 || !f.running[0].slot.Maintenance):
		why = fmt.Sprintf("The turn of %s ends only when a person has acted.", f.running[0].slot.Node)
		turn := f.running[0]
		f.running, f.overdue = f.running[1:], false
		f.end(turn)
	case waiting < 0:
		return false
	case unknown >= 0:
		why = fmt.Sprintf("Node %s waits for something whose end is not known (%s).", f.pending[unknown].Node.Name, f.pending[unknown].unknown.Reason)
		for _, p := range f.pending {
			p.unknown = nil
		}
	case f.ledger.SupposeApproval():
		why = fmt.Sprintf("The roll stops for an approval at checkpoint %s, after %s.", checkpoint.Name, checkpoint.After)
	case f.ledger.SupposePods():
		why = "No pod has run on the first node with the update yet, and no waiting node has one for it."
	default:
		return false
	}
	f.result.Unknown, f.reorder = cmp.Or(f.result.Unknown, why), true
	f.ledger.SupposeTime(f.View)
	return true
}

// sumUp adds the nodes that get no turn, each with the earliest that it could have one.
func (f *forecaster) sumUp(began time.Time) {
	f.pending = slices.DeleteFunc(f.pending, func(p *pendingTurn) bool { return p.started })
	queue := make(Queue, len(f.pending))
	for i, p := range f.pending {
		queue[i] = p.Candidate
	}
	for i, held := range f.holdLaterGroups(queue) {
		p := f.pending[i]
		if p.stuck || f.heldByRoll(p.Node) != nil {
			held = p.Candidate // its own conditions are what matters
		}
		expected := Expected{Candidate: held, Alone: f.now.SlotFor(p.Node, "").Alone, NotBefore: p.notBefore, Start: f.windowFor(p, latest(began, p.waitsEnd)).opens}
		why := fmt.Sprintf("In the next ten years, the windows and blackouts leave no time for the turn of %s.", p.Node.Name)
		if !expected.Start.IsZero() {
			expected.End, why = expected.Start.Add(p.Whole), fmt.Sprintf("Node %s gets no turn until a person has acted.", p.Node.Name)
		}
		if f.result.Waiting = append(f.result.Waiting, expected); !p.Node.Terminating {
			f.result.Unknown = cmp.Or(f.result.Unknown, why)
		}
	}
	all := slices.Concat(f.result.Running, f.result.Waiting)
	for _, expected := range all {
		if node := expected.Node; node != nil && node.WantsMaintenance() && (node.Need() != "" || node.Requested()) {
			f.result.Unknown = cmp.Or(f.result.Unknown, fmt.Sprintf("Node %s gets its reboot only after its repair.", node.Name))
		}
	}
	for _, expected := range all {
		if expected.Timed && f.result.Unknown == "" && !expected.Node.WantsMaintenance() {
			f.result.Finish = latest(f.result.Finish, expected.End)
		}
	}
}
