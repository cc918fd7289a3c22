package coordinator

import (
	"cmp"
	"context"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/rollout/status"
)

// eventBurst lets several quick turns of one node through client-go's spam filter.
const eventBurst = 100

// recordEvents returns a function that queues an Event and never blocks.
func recordEvents(ctx context.Context, client *clustercache.Clients) func(status.Event) {
	broadcaster := record.NewBroadcaster(
		record.WithContext(klog.NewContext(ctx, logr.Discard())),
		record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: eventBurst}))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.Core.Events("")})
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: fieldManager})
	return func(event status.Event) {
		kind := corev1.EventTypeNormal
		if event.Warning {
			kind = corev1.EventTypeWarning
		}
		node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: event.Node, UID: types.UID(event.UID)}
		recorder.Event(cmp.Or(event.On, node), kind, string(event.Reason), event.Message)
	}
}
