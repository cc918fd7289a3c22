package coordinator

import (
	"slices"

	"github.com/rota/rota/internal/rollout/action"
)

// recordFailure counts an error against its action, which the next decisions then hold back for a while.
func (e *Engine) recordFailure(act action.Action, err error) {
	failures, now := &e.Snapshot.Failures, e.Now()
	at := slices.IndexFunc(*failures, func(f action.Failure) bool {
		return f.Subject == act.Subject() && f.Step == action.StepOf(act) && f.Pod == action.PodOf(act)
	})
	if at < 0 {
		_, ofLease := act.(action.WriteLease)
		at, *failures = len(*failures), append(*failures, action.Failure{Subject: act.Subject(), Step: action.StepOf(act), OfLease: ofLease, Pod: action.PodOf(act), First: now})
	}
	failure := &(*failures)[at]
	if failure.Err == nil || failure.Err.Error() != err.Error() {
		e.Failed(err)
	}
	failure.Err, failure.Last = err, now
	failure.Count++
}

// recordSuccess forgets the failures that an action has got past. A live read that
// succeeds says nothing about the write that follows it, so it clears only failed reads.
func (e *Engine) recordSuccess(act action.Action) {
	e.Snapshot.Failures = slices.DeleteFunc(e.Snapshot.Failures, func(f action.Failure) bool {
		return f.Subject == act.Subject() && f.Pod == action.PodOf(act) && (f.IsRead() || action.StepOf(act) != "")
	})
}

func (e *Engine) forgetOldFailures() {
	e.Snapshot.Failures = slices.DeleteFunc(e.Snapshot.Failures, func(f action.Failure) bool { return !e.Now().Before(f.Expiry()) })
}
