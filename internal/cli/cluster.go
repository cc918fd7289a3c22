package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	defaultRequestTimeout = 30 * time.Second
	coordinatorName       = "rota-coordinator"
	// quickLook is the time between two looks for what takes a moment.
	quickLook = 250 * time.Millisecond
)

// conflictRetry outlasts the burst of writes with which a turn starts or ends.
var conflictRetry = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}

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
	// At client-go's 5 a second, a request for 5,000 nodes would take 17 minutes.
	config.QPS, config.Burst = 200, 300
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return cluster{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return cluster{config: config, client: client, namespace: *c.flags.Namespace}, nil
}

// cluster is one install of Rota.
type cluster struct {
	config    *rest.Config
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

// storedPolicy gives the defaults along with any error.
func (c cluster) storedPolicy(ctx context.Context) (policy.Policy, error) {
	stored, err := c.client.CoreV1().ConfigMaps(c.namespace).Get(ctx, protocol.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return policy.Default(), fmt.Errorf("reading it: %w", err)
	}
	text, ok := stored.Data[protocol.ConfigKey]
	if !ok {
		return policy.Default(), fmt.Errorf("ConfigMap %s/%s has no key %s", c.namespace, protocol.ConfigMapName, protocol.ConfigKey)
	}
	parsed, err := policy.Parse([]byte(text))
	if err != nil {
		return policy.Default(), fmt.Errorf("it is invalid: %w", err)
	}
	return parsed, nil
}

// allNodeNames serves hints, so a failure gives none. As a table, 5,000 nodes are a small answer.
func (c cluster) allNodeNames(ctx context.Context) (names []string) {
	var table metav1.Table
	body, err := c.client.CoreV1().RESTClient().Get().Resource("nodes").Param("includeObject", "None").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &table) != nil {
		return nil
	}
	for _, row := range table.Rows {
		names = append(names, fmt.Sprint(row.Cells[0]))
	}
	return names
}

// checkCoordinator returns nil if a coordinator is alive.
func (c cluster) checkCoordinator(ctx context.Context) error {
	pulse, err := c.newPulse(ctx)
	if err != nil {
		return err
	}
	leader, err := pulse.leader(ctx)
	if err == nil && leader.absence != "" {
		return errors.New(leader.absence)
	}
	return err
}

func (c cluster) warnWithoutCoordinator(ctx context.Context, w io.Writer, consequence string) {
	if err := c.checkCoordinator(ctx); err != nil {
		say(w, "warning: %s: %v", consequence, err)
	}
}
