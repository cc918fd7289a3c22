package cli

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/protocol"
)

const defaultRequestTimeout = 30 * time.Second

// A connection holds kubectl's standard flags for reaching a cluster.
type connection struct {
	flags *genericclioptions.ConfigFlags
}

func newConnection(set *pflag.FlagSet) connection {
	flags := genericclioptions.NewConfigFlags(true)
	// Ignore the context's namespace: that is where the user works, not where Rota is installed.
	*flags.Namespace = protocol.DefaultNamespace
	flags.AddFlags(set)
	set.Lookup("namespace").Usage = "The namespace that Rota is installed in"
	set.Lookup("request-timeout").Usage = fmt.Sprintf("How long to wait for one request to the server; 0 means %s", defaultRequestTimeout)
	return connection{flags}
}

func (c connection) open() (client.Client, error) {
	config, err := c.flags.ToRESTConfig()
	if err != nil {
		return client.Client{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// This is not the flag's default, because any value there switches off the in-cluster configuration.
	if config.Timeout == 0 {
		config.Timeout = defaultRequestTimeout
	}
	opened, err := client.New(config, *c.flags.Namespace)
	if err != nil {
		return client.Client{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return opened, nil
}
