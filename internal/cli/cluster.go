package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"

	"github.com/rota/rota/internal/protocol"
)

const defaultRequestTimeout = 30 * time.Second

// connection is kubectl's own flags for reaching a cluster.
type connection struct {
	flags *genericclioptions.ConfigFlags
}

func newConnection(set *pflag.FlagSet) connection {
	flags := genericclioptions.NewConfigFlags(true)
	// The context's namespace is where its user works, not where Rota is.
	*flags.Namespace = protocol.DefaultNamespace
	flags.AddFlags(set)
	set.Lookup("namespace").Usage = "The namespace that Rota is installed in"
	set.Lookup("request-timeout").Usage = fmt.Sprintf("How long to wait for one request to the server; 0 stands for %s", defaultRequestTimeout)
	return connection{flags}
}

func (c connection) open() (cluster, error) {
	config, err := c.flags.ToRESTConfig()
	if err != nil {
		return cluster{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// As a flag's default, this would switch off the in-cluster configuration.
	if config.Timeout == 0 {
		config.Timeout = defaultRequestTimeout
	}
	// At client-go's 5 a second, a request for 100 nodes would take 40 s.
	config.QPS, config.Burst = 50, 300
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return cluster{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return cluster{client: client, namespace: *c.flags.Namespace}, nil
}

// cluster is one install of Rota.
type cluster struct {
	client    kubernetes.Interface
	namespace string
}

var errNoStatus = errors.New("no status yet")

func (c cluster) status(ctx context.Context) (protocol.Status, error) {
	stored, err := c.client.CoreV1().ConfigMaps(c.namespace).Get(ctx, protocol.StatusMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return protocol.Status{}, errNoStatus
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
		return protocol.Status{}, fmt.Errorf("cannot read ConfigMap %s/%s: %w; %s", c.namespace, protocol.StatusMapName, err, advice)
	}
	return status, nil
}

// checkCoordinator returns nil if a coordinator holds a fresh leader Lease. The
// status is written only when it changes, so its age says nothing.
func (c cluster) checkCoordinator(ctx context.Context) error {
	lease, err := c.client.CoordinationV1().Leases(c.namespace).Get(ctx, protocol.LeaderLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("no coordinator has run in namespace %s; install Rota, or name its namespace with --namespace", c.namespace)
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether a coordinator is running: %w", err)
	}
	advice := fmt.Sprintf("see kubectl -n %s describe deployment rota-coordinator", c.namespace)
	spec := lease.Spec
	if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
		return fmt.Errorf("no coordinator is running; %s", advice)
	}
	if silence := time.Since(spec.RenewTime.Time); silence > time.Duration(*spec.LeaseDurationSeconds)*time.Second {
		return fmt.Errorf("no coordinator has been heard from for %s; %s", duration.HumanDuration(silence), advice)
	}
	return nil
}

func (c cluster) warnWithoutCoordinator(ctx context.Context, w io.Writer, consequence string) {
	if err := c.checkCoordinator(ctx); err != nil {
		say(w, "warning: %s: %v", consequence, err)
	}
}
