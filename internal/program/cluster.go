package program

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
)

// KubeconfigFlag declares --kubeconfig. Pass its value to ClusterConfig.
func KubeconfigFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "kubeconfig", "", "kubeconfig `file`; without one, the pod's service account is used")
}

// ClusterConfig loads a kubeconfig file, or the pod's service account if the path is empty.
// It never looks at $KUBECONFIG or ~/.kube: a program that reboots machines
// must not find a cluster by accident.
func ClusterConfig(kubeconfig string) (*rest.Config, error) {
	config, err := loadClusterConfig(kubeconfig)
	if err == nil && config.BearerTokenFile != "" {
		// By default client-go rereads the token file once a minute. This wrapper also
		// rereads it after a 401, so that a rotated token is used at once.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(config.BearerTokenFile)))
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	return config, err
}

func loadClusterConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("not running in a pod: name a cluster with --kubeconfig or ROTA_KUBECONFIG")
		}
		if err != nil {
			return nil, fmt.Errorf("reading the pod's service account: %w", err)
		}
		return config, nil
	}
	config, err := loadKubeconfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig %q: %w", kubeconfig, err)
	}
	return config, nil
}

// loadKubeconfig loads exactly the named file. It avoids clientcmd's deferred loader,
// which falls back to the service account when the file is empty.
func loadKubeconfig(path string) (*rest.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("it selects no cluster: check its current-context")
	}
	return config, err
}
