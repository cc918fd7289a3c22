package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/gate"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/replacement"
)

// gateTimeout is short because running turns wait for the pass that asks.
const gateTimeout = 4 * time.Second

func (k kubeAPI) CheckGates(ctx context.Context, gates policy.Prometheus) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	secret, err := k.client.core.Secrets(k.namespace).Get(ctx, protocol.PrometheusSecret, metav1.GetOptions{})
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

func (k kubeAPI) CheckReplacements(ctx context.Context, pods []*cluster.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return replacement.Check(ctx, replacement.API{Core: k.client.core, Apps: k.client.apps, Batch: k.client.batch}, pods)
}
