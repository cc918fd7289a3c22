package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/notify"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

// notifier sends the notifications, off the path of turns.
type notifier struct {
	client    *clustercache.Clients
	namespace string
	wake      signal
	latest    atomic.Pointer[notifierInput]
	// report is told which targets work, and which fail.
	report func([]protocol.TargetStatus)

	secret map[string][]byte
	// memory is nil until what earlier leaders announced has been read.
	memory *notify.Memory
	// newerRecord means that a later release wrote rota/notified, so memory is not stored.
	newerRecord bool
}

type notifierInput struct {
	status  protocol.Status
	targets []policy.Target
	test    string
}

func (n *notifier) offer(latest notifierInput) {
	n.latest.Store(&latest)
	n.wake.raise()
}

type secret struct{ *corev1.Secret }

func (s secret) Key() cluster.Key { return cluster.Key{Namespace: s.Namespace, Name: s.Name} }

func (n *notifier) Put(s secret)       { n.secret = s.Data }
func (n *notifier) Delete(cluster.Key) { n.Clear() }
func (n *notifier) Clear()             { n.secret = nil }

func (n *notifier) run(ctx context.Context) {
	api := clustercache.Named(n.client.Core.RESTClient(), "secrets", n.namespace, protocol.NotifySecret)
	urls := clustercache.NewInformer("secrets", api, func(s *corev1.Secret) secret { return secret{s} }, n, n.wake.raise)
	// The Secret is not watched until a target needs it, so a cluster that has none may withhold the permission.
	watchURLs := sync.OnceFunc(func() { go urls.Run(ctx) })

	dispatcher := notify.Dispatcher{Changed: n.wake.raise}
	var retry retrier
	for due := (time.Time{}); n.wake.await(ctx, due); {
		due = time.Time{}
		latest := n.latest.Load()
		if latest == nil {
			continue
		}
		if len(latest.targets) > 0 {
			watchURLs()
			if synced, err := urls.Deliver(nil); !synced {
				n.report(withoutSecret(latest.targets, err))
				continue
			}
		}
		dispatcher.Configure(ctx, latest.targets, n.secret)
		n.report(dispatcher.Status())
		if len(latest.targets) == 0 {
			continue
		}
		notifications, wake, err := n.due(ctx, *latest)
		if due = wake; err != nil {
			program.Sleep(ctx, retry.after(ctx, "Cannot record what is to be notified", err))
			n.wake.raise()
			continue
		}
		retry = retrier{}
		for _, notification := range notifications {
			dispatcher.Send(notification)
		}
	}
}

// withoutSecret is the state of the targets while their Secret has not been listed. That is a problem only once a try has failed.
func withoutSecret(wanted []policy.Target, err error) (targets []protocol.TargetStatus) {
	for _, each := range wanted {
		target := protocol.TargetStatus{Name: each.Name}
		if !errors.Is(err, clustercache.ErrStillListing) {
			target.Problem = fmt.Sprintf("the coordinator cannot %s; check that it may list and watch Secret %s", phrase.Clause(err.Error()), protocol.NotifySecret)
		}
		targets = append(targets, target)
	}
	return targets
}

// due records the notifications before they are sent: a crash in between loses one,
// where the other order would have a crashing coordinator repeat it for ever.
func (n *notifier) due(ctx context.Context, latest notifierInput) ([]notify.Notification, time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	maps := n.client.Core.ConfigMaps(n.namespace)
	if n.memory == nil {
		stored, err := maps.Get(ctx, protocol.StatusMapName, metav1.GetOptions{})
		if err != nil {
			return nil, time.Time{}, err
		}
		notified, err := protocol.DecodeNotified(stored.Annotations[protocol.KeyNotified]) // if this cannot be decoded, a notification may be repeated
		n.memory, n.newerRecord = &notify.Memory{Notified: notified}, errors.Is(err, protocol.ErrNewerFormat)
	}
	notifications, next, wake := notify.Due(*n.memory, latest.status, latest.test, time.Now())
	if record := next.Encode(); record != n.memory.Encode() && !n.newerRecord {
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{protocol.KeyNotified: record}}})
		if err != nil {
			return nil, wake, err
		}
		if _, err := maps.Patch(ctx, protocol.StatusMapName, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}); err != nil {
			return nil, wake, err
		}
	}
	n.memory = &next
	return notifications, wake, nil
}
