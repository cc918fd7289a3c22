package coordinator

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/fleetlock"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

// Options are the coordinator's flags.
type Options struct {
	Kubeconfig string
	Namespace  string
	Listen     string
	// FleetLockListen is empty unless the FleetLock endpoint is on.
	FleetLockListen string
}

// Run stands for election, and leads whenever it wins, until ctx ends.
func Run(ctx context.Context, options Options) error {
	if len(validation.IsDNS1123Label(options.Namespace)) > 0 {
		return fmt.Errorf("--namespace %q is not a namespace's name, such as %s", options.Namespace, protocol.DefaultNamespace)
	}
	config, err := program.ClusterConfig(options.Kubeconfig)
	if err != nil {
		return err
	}
	access := &access{namespace: options.Namespace, recheck: newSignal(), changed: newSignal()}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recheckOnForbidden{next, access.recheck} })
	client, err := clustercache.NewClients(config)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	access.client = client
	podName, err := os.Hostname()
	if err != nil {
		return err
	}
	metrics, routes := newMetrics(), program.Probes(access.ready)
	routes.Handle("GET /metrics", metrics.handler())
	if err := program.Serve(ctx, "listen", options.Listen, routes); err != nil {
		return err
	}
	locks := &fleetlock.Server{}
	if err := program.Serve(ctx, "fleetlock-listen", options.FleetLockListen, locks); err != nil {
		return err
	}
	self := cluster.Key{Namespace: options.Namespace, Name: podName}
	slog.Info("Coordinator started", "version", program.Version(), "namespace", self.Namespace)

	go access.run(ctx)

	identity := podName + "_" + strings.ToLower(rand.Text()[:8])
	for ctx.Err() == nil {
		if err := serveTerm(ctx, client, self, identity, access, metrics, locks); err != nil {
			return err
		}
	}
	return nil
}

// serveTerm returns when leadership is lost. Election only saves work: two
// leaders are safe, since every write is a compare-and-swap.
func serveTerm(ctx context.Context, client *clustercache.Clients, self cluster.Key, identity string, access *access, metrics *metrics, locks *fleetlock.Server) error {
	var term sync.Mutex
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: self.Namespace, Name: protocol.LeaderLease},
			Client:     client.Coordination,
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) {
				term.Lock()
				defer term.Unlock()
				slog.Info("Leading")
				lead(ctx, client, self, access, metrics, locks)
			},
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(ctx)
		term.Lock() // until lead has returned
		defer term.Unlock()
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
		// Handing over spares the next leader a wait, but is not worth a slow exit.
		signal(stopped).await(context.WithoutCancel(ctx), time.Now().Add(2*time.Second))
	}
	return nil
}
