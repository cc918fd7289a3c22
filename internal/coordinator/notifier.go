package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/notify"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

// notifier sends the notifications, off the path of turns.
type notifier struct {
	client    *clustercache.Clients
	namespace string
	wake      signal
	latest    atomic.Pointer[notifierInput]
	// report hears how the targets fare.
	report func([]protocol.TargetStatus)

	secret map[string][]byte
	// memory is nil until what earlier leaders announced has been read.
	memory *notify.Memory
	// newerRecord means that a later release wrote rota/notified, so memory is not stored.
	newerRecord bool
}

type notifierInput struct {
	status  protocol.Status
	targets []string
	test    string
}

func (a *notifier) offer(latest notifierInput) {
	a.latest.Store(&latest)
	a.wake.raise()
}

type secret struct{ *corev1.Secret }

func (s secret) Key() cluster.Key { return cluster.Key{Namespace: s.Namespace, Name: s.Name} }

func (a *notifier) Put(s secret)       { a.secret = s.Data }
func (a *notifier) Delete(cluster.Key) { a.Clear() }
func (a *notifier) Clear()             { a.secret = nil }

func (a *notifier) run(ctx context.Context) {
	api := clustercache.Named(a.client.Core.RESTClient(), "secrets", a.namespace, protocol.NotifySecret)
	urls := clustercache.NewInformer("secrets", api, func(s *corev1.Secret) secret { return secret{s} }, a, a.wake.raise)
	go urls.Run(ctx)

	courier := notify.Dispatcher{Changed: a.wake.raise}
	var retry retrier
	for due := (time.Time{}); a.wake.await(ctx, due); {
		due = time.Time{}
		latest := a.latest.Load()
		if synced, _ := urls.Deliver(nil); !synced || latest == nil {
			continue
		}
		courier.Configure(ctx, latest.targets, a.secret)
		a.report(courier.Status())
		if len(latest.targets) == 0 {
			continue
		}
		notices, wake, err := a.due(ctx, *latest)
		if due = wake; err != nil {
			program.Sleep(ctx, retry.after(ctx, "Cannot record what is to be notified", err))
			a.wake.raise()
			continue
		}
		retry = retrier{}
		for _, notice := range notices {
			courier.Send(notice)
		}
	}
}

// due records the notices before they are sent: a crash in between loses one,
// where the other order would have a crashing coordinator repeat it for ever.
func (a *notifier) due(ctx context.Context, latest notifierInput) ([]notify.Notification, time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	maps := a.client.Core.ConfigMaps(a.namespace)
	if a.memory == nil {
		stored, err := maps.Get(ctx, protocol.StatusMapName, metav1.GetOptions{})
		if err != nil {
			return nil, time.Time{}, err
		}
		notified, err := protocol.DecodeNotified(stored.Annotations[protocol.KeyNotified]) // without it, a halt is said twice
		a.memory, a.newerRecord = &notify.Memory{Notified: notified}, errors.Is(err, protocol.ErrNewerFormat)
	}
	notices, next, wake := notify.Due(*a.memory, latest.status, latest.test, time.Now())
	if record := next.Encode(); record != a.memory.Encode() && !a.newerRecord {
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{protocol.KeyNotified: record}}})
		if err != nil {
			return nil, wake, err
		}
		if _, err := maps.Patch(ctx, protocol.StatusMapName, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}); err != nil {
			return nil, wake, err
		}
	}
	a.memory = &next
	return notices, wake, nil
}
