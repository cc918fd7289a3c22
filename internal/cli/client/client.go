// Package client reads and edits a cluster for the plugin. It prints nothing, and
// leaves it to its caller to decide what to change.
package client

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/protocol"
)

// fieldManager names the plugin in managedFields, even if its binary has been renamed.
const fieldManager = "kubectl-rota"

// conflictRetry lasts longer than the burst of writes with which a turn starts or ends.
var conflictRetry = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}

// A Client talks to the cluster about one installation of Rota.
type Client struct {
	// Namespace is where Rota is installed.
	Namespace string
	// DryRun applies to every write.
	DryRun DryRun
	// Action, unless it is nil, is added to rota/actions of each object that EditNode or EditLease changes.
	Action *protocol.ActionRecord

	config *rest.Config
	api    kubernetes.Interface
}

// New returns a client whose writes are real. It sends no request.
func New(config *rest.Config, namespace string) (Client, error) {
	config = rest.CopyConfig(config)
	// At client-go's default of 5 requests a second, editing 5,000 nodes would take 17 minutes.
	config.QPS, config.Burst = 200, 300
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Client{}, err
	}
	return Client{Namespace: namespace, DryRun: DryRunNone, config: config, api: api}, nil
}

// DryRun says how far a write goes.
type DryRun string

// The values are those of kubectl's --dry-run.
const (
	DryRunNone   DryRun = "none"
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

// patchOptions returns the options of a write, and whether to send it at all.
func (c Client) patchOptions() (options metav1.PatchOptions, send bool) {
	options.FieldManager = fieldManager
	if c.DryRun == DryRunServer {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options, c.DryRun != DryRunClient
}
