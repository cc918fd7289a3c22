// Package clustercache watches the API server, and keeps a snapshot of the cluster
// current. It keeps each object in the reduced form that package cluster gives it.
package clustercache

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

// Cache keeps a snapshot current. The snapshot changes only during a call of Sync.
type Cache struct {
	snapshot  *view.Snapshot
	informers []Informer
}

// New returns a cache that calls changed whenever Sync has something to do. Sync
// tells nodeChanged of each new version of a Node; before is nil for the first.
func New(client *Clients, snapshot *view.Snapshot, changed func(), nodeChanged func(before, after *cluster.Node)) *Cache {
	return &Cache{snapshot, newInformers(client, snapshot, changed, nodeChanged)}
}

// Run watches the cluster until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, informer := range c.informers {
		running.Go(func() { informer.Run(ctx) })
	}
	running.Wait()
}

// Sync applies the changes that have arrived to the snapshot. If seen is not nil, it is called with
// each changed object first. Sync reports whether every kind of object has been listed.
func (c *Cache) Sync(seen func(cluster.Object)) (complete bool) {
	c.snapshot.Stale, complete = nil, true
	for _, informer := range c.informers {
		synced, stale := informer.Deliver(seen)
		complete, c.snapshot.Stale = complete && synced, cmp.Or(c.snapshot.Stale, stale)
	}
	return complete
}

// NewSnapshot returns the snapshot of an empty cluster, as the coordinator in the pod self sees it.
func NewSnapshot(self cluster.Key) view.Snapshot {
	return view.Snapshot{State: cluster.NewState(), Policy: policy.Default(), Self: self}
}

func newInformers(client *Clients, s *view.Snapshot, changed func(), nodeChanged func(before, after *cluster.Node)) []Informer {
	core, apps, namespace := client.Core.RESTClient(), client.Apps.RESTClient(), s.Self.Namespace
	return []Informer{
		NewInformer("nodes", nodeListWatch(client), cluster.NodeOf, &nodeSink{Table: s.Nodes, changed: nodeChanged, last: map[string]*cluster.Node{}}, changed),
		NewInformer("pods", podListWatch(client, fields.Everything()), cluster.SharingPodOf(), s.Pods, changed),
		NewInformer("daemonsets", listWatchAll(apps, "daemonsets"), cluster.DaemonSetOf, s.DaemonSets, changed),
		NewInformer("deployments", listWatchAll(apps, "deployments"), cluster.DeploymentOf, s.Deployments, changed),
		NewInformer("replicasets", listWatchAll(apps, "replicasets"), cluster.ReplicaSetOf, s.ReplicaSets, changed),
		NewInformer("statefulsets", listWatchAll(apps, "statefulsets"), cluster.StatefulSetOf, s.StatefulSets, changed),
		NewInformer("persistentvolumes", listWatchAll(core, "persistentvolumes"), cluster.VolumeOf, s.Volumes, changed),
		NewInformer("volumeattachments", listWatchAll(client.Storage.RESTClient(), "volumeattachments"), cluster.AttachmentOf, s.Attachments, changed),
		NewInformer("poddisruptionbudgets", listWatchAll(client.Policy.RESTClient(), "poddisruptionbudgets"), cluster.BudgetOf, s.Budgets, changed),
		NewInformer("leases", Named(client.Coordination.RESTClient(), "leases", namespace, protocol.RebootLease), cluster.LeaseOf, leaseSink{s.State}, changed),
		NewInformer("configmaps", Named(core, "configmaps", namespace, protocol.ConfigMapName), ConfigMapOf, policySink{s}, changed),
	}
}

// Load lists every kind of object once, without watching, and returns the snapshot that a leader
// would decide on.
func Load(ctx context.Context, config *rest.Config, self cluster.Key) (view.Snapshot, error) {
	snapshot := NewSnapshot(self)
	client, err := NewClients(config)
	if err != nil {
		return snapshot, err
	}
	cache := New(client, &snapshot, func() {}, func(_, _ *cluster.Node) {})
	lists, ctx := errgroup.WithContext(ctx)
	for _, informer := range cache.informers {
		lists.Go(func() error { return informer.load(ctx) })
	}
	lists.Go(func() error {
		snapshot.Surge = loadSurgeSetup(ctx, client, self.Namespace)
		return nil
	})
	if err := lists.Wait(); err != nil {
		return snapshot, err
	}
	cache.Sync(nil)
	return snapshot, nil
}

type nodeSink struct {
	*cluster.Table[*cluster.Node]
	changed func(before, after *cluster.Node)
	// last has the version of each node that was last passed to changed. The table cannot be used
	// for that, because a live read may have updated it, and a relist empties it.
	last map[string]*cluster.Node
}

func (s *nodeSink) Delete(key cluster.Key) {
	delete(s.last, key.Name)
	s.Table.Delete(key)
}

func (s *nodeSink) Put(node *cluster.Node) {
	s.changed(s.last[node.Name], node)
	s.last[node.Name] = node
	if known := s.Get(node.Key()); known == nil || !protocol.OlderResourceVersion(node.ResourceVersion, known.ResourceVersion) {
		s.Table.Put(node)
	}
}

type leaseSink struct{ state *cluster.State }

func (s leaseSink) Put(lease *cluster.Lease) {
	if !protocol.OlderResourceVersion(lease.ResourceVersion, s.state.Lease.Version()) {
		s.state.Lease = lease
	}
}

func (s leaseSink) Delete(cluster.Key) { s.Clear() }
func (s leaseSink) Clear()             { s.state.Lease = nil }

// ConfigMap wraps a ConfigMap so that an informer can keep it. Unlike other objects, it is not
// reduced.
type ConfigMap struct{ *corev1.ConfigMap }

// ConfigMapOf wraps a ConfigMap.
func ConfigMapOf(full *corev1.ConfigMap) ConfigMap { return ConfigMap{full} }

// Key implements cluster.Object.
func (c ConfigMap) Key() cluster.Key { return cluster.Key{Namespace: c.Namespace, Name: c.Name} }

// policySink parses the policy into the snapshot. If the new policy is invalid it keeps the last
// valid one, so that turns that have been accepted can still finish.
type policySink struct{ snapshot *view.Snapshot }

func (s policySink) Put(config ConfigMap) {
	parsed, err := policy.ParseConfigMap(config.Data)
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
