package client

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

// ErrNoStatus means that no coordinator has published a status.
var ErrNoStatus = errors.New("no status yet")

// Status reads the published status, which may be out of date. LeaderCheck.Status also says whether it is.
func (c Client) Status(ctx context.Context) (protocol.Status, error) {
	stored, err := c.api.CoreV1().ConfigMaps(c.Namespace).Get(ctx, protocol.StatusMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return protocol.Status{}, ErrNoStatus
	}
	if err != nil {
		return protocol.Status{}, fmt.Errorf("reading the status: %w", err)
	}
	status, err := protocol.DecodeStatus(stored.BinaryData[protocol.StatusKey])
	if err != nil {
		advice := "delete it, and the coordinator writes it again"
		if errors.Is(err, protocol.ErrNewerFormat) {
			advice = "upgrade this plugin"
		}
		return protocol.Status{}, fmt.Errorf("cannot read ConfigMap %s/%s: %w; %s", c.Namespace, protocol.StatusMapName, err, advice)
	}
	return status, nil
}

// Policy reads the policy from its ConfigMap. With an error, it returns the default policy.
func (c Client) Policy(ctx context.Context) (policy.Policy, error) {
	stored, err := c.api.CoreV1().ConfigMaps(c.Namespace).Get(ctx, protocol.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return policy.Default(), fmt.Errorf("reading ConfigMap %s/%s: %w", c.Namespace, protocol.ConfigMapName, err)
	}
	parsed, err := policy.ParseConfigMap(stored.Data)
	if err != nil {
		return policy.Default(), fmt.Errorf("ConfigMap %s/%s is invalid: %w", c.Namespace, protocol.ConfigMapName, err)
	}
	return parsed, nil
}

// Snapshot reads everything that the coordinator bases its decisions on. The
// coordinator's pod is needed because its node goes last.
func (c Client) Snapshot(ctx context.Context, leader Leader) (view.Snapshot, error) {
	snapshot, err := clustercache.Load(ctx, c.config, cluster.Key{Namespace: c.Namespace, Name: leader.pod})
	if err != nil {
		return view.Snapshot{}, fmt.Errorf("reading the cluster: %w", err)
	}
	return snapshot, nil
}
