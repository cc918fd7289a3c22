package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
)

// sighting is a status, and how long it was the one that an operator would have got.
type sighting struct {
	span
	paused bool
	// turns has the time at which each turn that it shows began.
	turns []time.Time
}

// batch resumes a paused roll in which a tenth of the nodes may go at once. They have no agents, so each turn stays in its first phase.
func (r scaleRun) batch(ctx context.Context) error {
	size := (r.scenery.nodes + hosts) / 10
	if err := r.SetPolicy(ctx, lab.QuickPolicyWith(fmt.Sprintf("maxUnavailable: %d", size))); err != nil {
		return err
	}
	if err := pause(ctx, 5*afterglow); err != nil {
		return err
	}
	start := time.Now()
	resume := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, protocol.KeyPaused)
	if _, err := r.Client.CoordinationV1().Leases(protocol.DefaultNamespace).Patch(ctx, protocol.RebootLease, types.MergePatchType, resume, metav1.PatchOptions{}); err != nil {
		return err
	}
	seen, err := r.watchStatus(ctx, func(s sighting) bool { return len(s.turns) >= size })
	if err != nil {
		return err
	}
	made, err := r.audit.between(start, time.Now())
	if err != nil {
		return err
	}
	last := seen[len(seen)-1]
	r.report.figure(fmt.Sprintf("Resume to a status that shows %d turns", size), seconds, last.start.Sub(start).Seconds(), 10)
	r.report.figure("  The oldest that status was meanwhile", seconds, oldest(seen, start).Seconds(), 2)
	made.printByKind()
	return nil
}

// watchStatus gives each status up to the first that is enough.
func (r scaleRun) watchStatus(ctx context.Context, enough func(sighting) bool) (seen []sighting, _ error) {
	changes, err := r.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: protocol.StatusMapName}))
	if err != nil {
		return nil, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		now := time.Now()
		stored, ok := change.Object.(*corev1.ConfigMap)
		if !ok {
			break
		}
		status, err := protocol.DecodeStatus(stored.BinaryData[protocol.StatusKey])
		if err != nil {
			return nil, err
		}
		latest := sighting{span: span{start: now}, paused: status.Paused}
		for _, node := range status.Nodes {
			if node.Phase != protocol.Idle {
				latest.turns = append(latest.turns, node.Since)
			}
		}
		if len(seen) > 0 {
			seen[len(seen)-1].end = now
		}
		if seen = append(seen, latest); enough(latest) {
			return seen, nil
		}
	}
	return nil, fmt.Errorf("the watch of the status ended after %d changes", len(seen))
}

// oldest is the longest that a status was shown after something had happened that it lacked: the resume, or the start of a turn.
func oldest(seen []sighting, resumed time.Time) (age time.Duration) {
	began := slices.SortedFunc(slices.Values(seen[len(seen)-1].turns), time.Time.Compare)
	for _, s := range seen[:len(seen)-1] {
		missed := began[len(s.turns)]
		if s.paused {
			missed = resumed
		}
		age = max(age, s.end.Sub(missed))
	}
	return age
}
