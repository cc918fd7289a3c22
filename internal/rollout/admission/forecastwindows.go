package admission

import (
	"time"

	"github.com/rota/rota/internal/policy"
)

// maxShortWindows is how many windows in a row may be too short for a turn before none is taken to be long enough.
const maxShortWindows = 64

// window is one in which a turn can reach its grant. opens is when such a turn could start in it, and is zero if there is no such window.
type window struct {
	policy.Span
	opens time.Time
	// from and grant are what it was looked up for.
	from  time.Time
	grant time.Duration
}

// windowFor gives a node's first window from a time on. A turn that starts too near a window's end is backed out, so that counts as closed.
func (f *forecaster) windowFor(p *pendingTurn, t time.Time) window {
	fits := func(span policy.Span) bool {
		return span.End.IsZero() || latest(span.Start, t).Add(p.Grant).Before(span.End)
	}
	w, known := f.opened[p.schedule]
	if !known || w.grant != p.Grant || t.Before(w.from) || !fits(w.Span) {
		w = window{from: t, grant: p.Grant}
		schedule := f.schedule(p.schedule)
		for from, tries := t, 0; tries < maxShortWindows; tries++ {
			span, found := schedule.Next(from)
			if from = span.End; !found {
				break
			} else if fits(span) {
				w.Span, w.opens = span, t
				break
			}
		}
		f.opened[p.schedule] = w
	}
	if !w.opens.IsZero() {
		w.opens = latest(w.Start, t)
	}
	return w
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliestSet is the earlier of two times, of which either may be zero for never.
func earliestSet(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
