package coordinator

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

const (
	// publishEvery bounds the writes, and lets a burst of steps share one.
	publishEvery = 250 * time.Millisecond
	// publishPerNode is a further pause after each, as their cost grows with the cluster.
	publishPerNode = 50 * time.Microsecond
)

// publisher keeps rota-status equal to the latest status, off the path of turns.
type publisher struct {
	client         *clustercache.Clients
	namespace      string
	wake           signal
	latest         atomic.Pointer[protocol.Status]
	targets        atomic.Pointer[[]protocol.TargetStatus]
	historyProblem atomic.Pointer[string]
	metrics        *metrics
	stored         []byte
	// packed is the encoding of last, which takes longer than comparing.
	last   protocol.Status
	packed []byte
}

func (p *publisher) offer(status protocol.Status) {
	p.latest.Store(&status)
	p.wake.raise()
}

func (p *publisher) offerTargets(targets []protocol.TargetStatus) {
	p.targets.Store(&targets)
	p.wake.raise()
}

func (p *publisher) offerHistoryProblem(problem string) {
	if last := p.historyProblem.Swap(&problem); ptr.Deref(last, "") != problem {
		p.wake.raise()
	}
}

// complete adds what only the notifier and the historian know.
func (p *publisher) complete(status protocol.Status) protocol.Status {
	status.HistoryProblem = ptr.Deref(p.historyProblem.Load(), "")
	if targets := p.targets.Load(); targets != nil {
		status.Notify = *targets
	}
	if at := slices.IndexFunc(status.Notify, func(t protocol.TargetStatus) bool { return t.Problem != "" }); at >= 0 {
		status.Summary += fmt.Sprintf(" Notifications to %s fail: %s.", status.Notify[at].Name, status.Notify[at].Problem)
	}
	return status
}

// Put, Delete and Clear receive the informer's events for rota-status, so that a deleted status is written again.

func (p *publisher) Put(stored clustercache.ConfigMap) {
	p.stored = stored.BinaryData[protocol.StatusKey]
}
func (p *publisher) Delete(cluster.Key) { p.Clear() }
func (p *publisher) Clear()             { p.stored = nil }

func (p *publisher) run(ctx context.Context) {
	api := clustercache.Named(p.client.Core.RESTClient(), "configmaps", p.namespace, protocol.StatusMapName)
	stored := clustercache.NewInformer("status", api, clustercache.ConfigMapOf, p, p.wake.raise)
	go stored.Run(ctx)

	var retry retrier
	for p.wake.await(ctx, time.Time{}) && program.Sleep(ctx, publishEvery) {
		p.wake.clear()
		_, _ = stored.Deliver(nil) // at worst, a write for nothing
		latest := p.latest.Load()
		if latest == nil {
			continue
		}
		status := p.complete(*latest)
		p.metrics.latest.Store(&status)
		if err := p.write(ctx, status); err != nil {
			program.Sleep(ctx, retry.after(ctx, "Cannot publish the status", err))
			p.wake.raise()
		} else {
			retry = retrier{}
			program.Sleep(ctx, publishPerNode*time.Duration(len(status.Nodes)))
		}
	}
}

func (p *publisher) write(ctx context.Context, status protocol.Status) error {
	if p.packed == nil || !reflect.DeepEqual(status, p.last) {
		p.last, p.packed = status, status.Encode()
	}
	if bytes.Equal(p.packed, p.stored) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.StatusMapName},
		Data:       map[string]string{protocol.SummaryKey: status.Summary},
		BinaryData: map[string][]byte{protocol.StatusKey: p.packed},
	}
	maps := p.client.Core.ConfigMaps(p.namespace)
	patch, err := json.Marshal(object) // a patch, to leave rota/notified as it is
	if err != nil {
		return err
	}
	_, err = maps.Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if apierrors.IsNotFound(err) {
		_, err = maps.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	}
	if err == nil {
		p.stored = p.packed
	}
	return err
}
