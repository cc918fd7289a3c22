package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

// followCluster lists the feeds that keep a snapshot current.
func followCluster(client *clients, s *rollout.Snapshot, changed func(), record func(rollout.Event)) []follower {
	core, apps, namespace := client.core.RESTClient(), client.apps.RESTClient(), s.Self.Namespace
	return []follower{
		follow("nodes", nodeWatcher(client), cluster.NodeOf, &nodeSink{Table: s.Nodes, record: record, told: map[string]*cluster.Node{}}, changed),
		follow("pods", podWatcher(client, fields.Everything()), cluster.SharingPodOf(), s.Pods, changed),
		follow("daemonsets", everywhere(apps, "daemonsets"), cluster.DaemonSetOf, s.DaemonSets, changed),
		follow("deployments", everywhere(apps, "deployments"), cluster.DeploymentOf, s.Deployments, changed),
		follow("replicasets", everywhere(apps, "replicasets"), cluster.ReplicaSetOf, s.ReplicaSets, changed),
		follow("statefulsets", everywhere(apps, "statefulsets"), cluster.StatefulSetOf, s.StatefulSets, changed),
		follow("persistentvolumes", everywhere(core, "persistentvolumes"), cluster.VolumeOf, s.Volumes, changed),
		follow("volumeattachments", everywhere(client.storage.RESTClient(), "volumeattachments"), cluster.AttachmentOf, s.Attachments, changed),
		follow("poddisruptionbudgets", everywhere(client.policy.RESTClient(), "poddisruptionbudgets"), cluster.BudgetOf, s.Budgets, changed),
		follow("leases", named(client.coordination.RESTClient(), "leases", namespace, protocol.RebootLease), cluster.LeaseOf, leaseSink{s.State}, changed),
		follow("configmaps", named(core, "configmaps", namespace, protocol.ConfigMapName), configMapOf, policySink{s}, changed),
	}
}

// Load reads, once, what a leader would decide on.
func Load(ctx context.Context, config *rest.Config, self cluster.Key) (rollout.Snapshot, error) {
	snapshot := rollout.Snapshot{State: cluster.NewState(), Policy: policy.Default(), Self: self}
	client, err := newClients(config)
	if err != nil {
		return snapshot, err
	}
	feeds := followCluster(client, &snapshot, func() {}, func(rollout.Event) {})
	lists, ctx := errgroup.WithContext(ctx)
	for _, feed := range feeds {
		lists.Go(func() error { return feed.load(ctx) })
	}
	if err := lists.Wait(); err != nil {
		return snapshot, err
	}
	for _, feed := range feeds {
		_, _ = feed.deliver(nil) // each has just been listed
	}
	return snapshot, nil
}

// older keeps a watch from undoing what a write or a live read has just shown.
func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

type nodeSink struct {
	*cluster.Table[*cluster.Node]
	record func(rollout.Event)
	// told is each node as its Events last had it. The table will not do: a
	// live read may have changed it, and a new list empties it.
	told map[string]*cluster.Node
}

func (s *nodeSink) Delete(key cluster.Key) {
	delete(s.told, key.Name)
	s.Table.Delete(key)
}

func (s *nodeSink) Put(node *cluster.Node) {
	for _, event := range rollout.HostEvents(s.told[node.Name], node, time.Now()) {
		s.record(event)
	}
	s.told[node.Name] = node
	if known := s.Get(node.Key()); known == nil || !older(node.ResourceVersion, known.ResourceVersion) {
		s.Table.Put(node)
	}
}

type leaseSink struct{ state *cluster.State }

func (s leaseSink) Put(lease *cluster.Lease) {
	if !older(lease.ResourceVersion, versionOf(s.state.Lease)) {
		s.state.Lease = lease
	}
}

func (s leaseSink) Delete(cluster.Key) { s.Clear() }
func (s leaseSink) Clear()             { s.state.Lease = nil }

type configMap struct{ *corev1.ConfigMap }

func configMapOf(full *corev1.ConfigMap) configMap { return configMap{full} }

func (c configMap) Key() cluster.Key { return cluster.Key{Namespace: c.Namespace, Name: c.Name} }

// policySink keeps the last good policy, under which accepted turns still end.
type policySink struct{ snapshot *rollout.Snapshot }

func (s policySink) Put(config configMap) {
	text, ok := config.Data[protocol.ConfigKey]
	parsed, err := policy.Parse([]byte(text))
	if !ok {
		err = fmt.Errorf("it has no key %s; an empty one means the defaults", protocol.ConfigKey)
	}
	if s.snapshot.PolicyErr = err; err != nil {
		slog.Warn("The policy is invalid, so no node is admitted", "error", err)
		return
	}
	s.snapshot.Policy = parsed
}

func (s policySink) Delete(cluster.Key) { s.Clear() }

func (s policySink) Clear() {
	s.snapshot.PolicyErr = errors.New("it does not exist; apply Rota's manifests again")
}
