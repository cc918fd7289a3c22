package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

const (
	// historyEvery lets a burst of records share one write.
	historyEvery = 250 * time.Millisecond
	// forbiddenRetry is long, since each refusal also has all of Rota's permissions checked.
	forbiddenRetry = time.Minute
	// unreadableRetry is how soon status stops naming an unreadable page that someone has deleted, if no record comes first.
	unreadableRetry = time.Minute
	// maxUnwritten bounds the turns, and the actions, that are kept in memory while the history cannot be written.
	maxUnwritten = 10_000
)

// historian writes the history, off the path of turns. Its methods other than run are called from the loop.
type historian struct {
	writer history.Writer
	wake   signal
	// report is told what is wrong with the history, or that nothing is.
	report func(problem string)

	// lease is the last version that has been looked at.
	lease *cluster.Lease
	// recorded holds the turns of the last batch that was written.
	recorded atomic.Pointer[map[protocol.TurnID]bool]

	mu      sync.Mutex
	offered history.Records
}

func (h *historian) offer(records history.Records, clusterName string) {
	if records.Len() == 0 {
		return
	}
	for i := range records.Actions {
		records.Actions[i].Cluster = clusterName
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.offered.Add(records)
	h.wake.raise()
}

// sawLease looks for what people have done to the Lease, and for the turns that it lists as ended.
func (h *historian) sawLease(lease *cluster.Lease, clusterName string) {
	if lease == nil || lease.Version() != h.lease.Version() {
		if lease != nil {
			h.offer(history.Records{Actions: history.LeaseActions(h.lease, lease, time.Now())}, clusterName)
			h.offerEnded(lease)
		}
		h.lease = lease
	}
}

// wroteLease keeps the coordinator's own changes from being taken for a person's.
func (h *historian) wroteLease(before, after *cluster.Lease, clusterName string) {
	h.sawLease(before, clusterName)
	h.offerEnded(after)
	h.lease = after
}

// offerEnded offers all the Lease's ended turns if any is new, so that recorded comes to hold them all.
func (h *historian) offerEnded(lease *cluster.Lease) {
	if h.lease == nil || !slices.EqualFunc(h.lease.Roll.Ended, lease.Roll.Ended, func(a, b protocol.TurnRecord) bool { return a.ID == b.ID }) {
		h.offer(history.Records{Turns: lease.Roll.Ended}, "")
	}
}

func (h *historian) run(ctx context.Context) {
	var retry retrier
	var unwritten history.Records
	var due time.Time // of the next try, which only a failure puts off for new records too
	for h.wake.await(ctx, due) && program.Sleep(ctx, historyEvery) {
		h.mu.Lock()
		fresh := h.offered
		h.offered = history.Records{}
		h.mu.Unlock()

		early := retry != (retrier{}) && time.Now().Before(due)
		switch err := h.write(ctx, &unwritten, fresh, early); {
		case early:
		case err != nil:
			pause := retry.after(ctx, "Cannot write the history", err)
			if apierrors.IsForbidden(err) {
				pause = forbiddenRetry
			}
			if due = time.Now().Add(pause); !apierrors.IsConflict(err) {
				h.report(fmt.Sprintf("The history cannot be written (%s). Turns go on, and Rota keeps trying.", phrase.Clause(err.Error())))
			}
		case h.writer.Unreadable() != nil:
			due, retry = time.Now().Add(unreadableRetry), retrier{}
			h.report(fmt.Sprintf("Part of the history is left alone, because %s. Turns go on. Unless a newer release wrote that ConfigMap, restore it or delete it.", phrase.Clause(h.writer.Unreadable().Error())))
		default:
			due, retry = time.Time{}, retrier{}
			h.report("")
		}
	}
}

// write logs the fresh records that are new, even if the history cannot be read. Unless it is too early for another try, it then writes all that are unwritten.
func (h *historian) write(ctx context.Context, unwritten *history.Records, fresh history.Records, early bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 4*requestTimeout)
	defer cancel()
	ended := map[protocol.TurnID]bool{}
	for _, turn := range slices.Concat(unwritten.Turns, fresh.Turns) {
		ended[turn.ID] = true
	}
	if !early {
		fresh, err = h.writer.Missing(ctx, fresh)
	}
	for _, turn := range fresh.Turns {
		if !slices.ContainsFunc(unwritten.Turns, func(other protocol.TurnRecord) bool { return other.ID == turn.ID }) {
			unwritten.Turns = append(unwritten.Turns[max(0, len(unwritten.Turns)-maxUnwritten+1):], turn)
			slog.Info("History", "turn", turn.ID, "cluster", turn.Cluster, "node", turn.Node, "outcome", turn.Outcome, "cause", turn.Cause, "need", turn.Need, "os", turn.OS, "from", turn.From, "to", turn.To,
				"neededAt", turn.NeededAt, "startedAt", turn.StartedAt, "endedAt", turn.EndedAt, "late", turn.Late, "request", turn.Request, "by", turn.By)
		}
	}
	for _, action := range fresh.Actions {
		unwritten.Actions = append(unwritten.Actions[max(0, len(unwritten.Actions)-maxUnwritten+1):], action)
		slog.Info("History", "action", action.Action, "id", action.ID, "cluster", action.Cluster, "target", action.Target, "reason", action.Reason, "options", action.Options, "by", action.By, "at", action.At)
	}
	if early || err != nil {
		return err
	}
	if err := h.writer.Append(ctx, *unwritten, time.Now()); err != nil {
		return err
	}
	if *unwritten = (history.Records{}); len(ended) > 0 {
		h.recorded.Store(&ended)
	}
	return nil
}
