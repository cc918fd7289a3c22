package coordinator

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// publishEvery bounds the writes, and lets a burst of steps share one.
const publishEvery = 250 * time.Millisecond

// publisher keeps rota-status equal to the latest status, off the path of turns.
type publisher struct {
	client    kubernetes.Interface
	namespace string
	wake      signal
	latest    atomic.Pointer[protocol.Status]
	stored    []byte
}

func (p *publisher) offer(status protocol.Status) {
	p.latest.Store(&status)
	p.wake.raise()
}

// These three follow what is stored, so that a deleted status is written again.

func (p *publisher) Put(stored configMap) { p.stored = stored.BinaryData[protocol.StatusKey] }
func (p *publisher) Delete(cluster.Key)   { p.Clear() }
func (p *publisher) Clear()               { p.stored = nil }

func (p *publisher) run(ctx context.Context) {
	api := named(p.client.CoreV1().RESTClient(), "configmaps", p.namespace, protocol.StatusMapName)
	stored := follow("status", api, configMapOf, p, p.wake.raise)
	go stored.run(ctx)

	var retry retrier
	for p.wake.await(ctx, time.Time{}) && sleep(ctx, publishEvery) {
		p.wake.clear()
		_, _ = stored.deliver() // at worst, a write for nothing
		status := p.latest.Load()
		if status == nil {
			continue
		}
		if err := p.write(ctx, *status); err != nil {
			sleep(ctx, retry.after(ctx, "Cannot publish the status", err))
			p.wake.raise()
		} else {
			retry = retrier{}
		}
	}
}

func (p *publisher) write(ctx context.Context, status protocol.Status) error {
	packed := status.Encode()
	if bytes.Equal(packed, p.stored) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.StatusMapName},
		Data:       map[string]string{protocol.SummaryKey: status.Summary},
		BinaryData: map[string][]byte{protocol.StatusKey: packed},
	}
	maps := p.client.CoreV1().ConfigMaps(p.namespace)
	_, err := maps.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
	if apierrors.IsNotFound(err) {
		_, err = maps.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	}
	if err == nil {
		p.stored = packed
	}
	return err
}
