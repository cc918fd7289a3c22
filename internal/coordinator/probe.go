package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/gate"
	"github.com/rota/rota/internal/objectgate"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/replacement"
	"github.com/rota/rota/internal/rollout/action"
)

// gateTimeout is how long the gates have to answer before they count as closed.
const gateTimeout = 4 * time.Second

// Probe implements API.
func (k kubeAPI) Probe(ctx context.Context, probe action.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch probe := probe.(type) {
	case action.CheckGates:
		return k.checkGates(ctx, probe)
	case action.CheckReplacements:
		return replacement.Check(ctx, replacement.API{Core: k.client.Core, Apps: k.client.Apps, Batch: k.client.Batch}, probe.Pods)
	case action.CheckEviction:
		return k.access.checkEviction(ctx)
	case action.FindWarning:
		return k.lastWarning(ctx, probe)
	}
	return fmt.Errorf("the coordinator cannot ask a %T", probe)
}

// CheckSurge implements API.
func (k kubeAPI) CheckSurge(ctx context.Context) cluster.SurgeSetup {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	allowed, err := k.access.selfAllowed(ctx, permission(clustercache.SurgeRight))
	return clustercache.SurgeSetup(ctx, k.client, allowed, err)
}

func (k kubeAPI) checkGates(ctx context.Context, probe action.CheckGates) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	if err := objectgate.Check(ctx, k.client.Core.RESTClient(), probe.Objects); err != nil || probe.Prometheus.URL == "" {
		return err
	}
	return k.checkPrometheus(ctx, probe.Prometheus)
}

func (k kubeAPI) checkPrometheus(ctx context.Context, gates policy.Prometheus) error {
	secret, err := k.client.Core.Secrets(k.namespace).Get(ctx, protocol.PrometheusSecret, metav1.GetOptions{})
	if isAbsent(err) {
		return gate.Check(ctx, gates, gate.Credentials{})
	} else if err != nil {
		// The reason alone, as the error's text can differ at each try.
		return fmt.Errorf("the Secret %s cannot be read (%s)", protocol.PrometheusSecret, cmp.Or(apierrors.ReasonForError(err), "no answer"))
	}
	credentials, err := gate.ParseCredentials(secret.Data)
	if err != nil {
		return err
	}
	return gate.Check(ctx, gates, credentials)
}

// lastWarning gives the message of an object's last warning Event as an error, or nil if it finds none.
func (k kubeAPI) lastWarning(ctx context.Context, find action.FindWarning) error {
	events, err := k.client.Core.Events(find.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.Set{"involvedObject.uid": string(find.Owner), "type": corev1.EventTypeWarning}.String(),
	})
	if err != nil || len(events.Items) == 0 {
		return nil //nolint:nilerr // the Event would only have added a remark to a message
	}
	return errors.New(slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message)
}
