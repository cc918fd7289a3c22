// Command node-agent runs on each node that Rota manages. It keeps the host from
// rebooting itself, reports when it needs to, and reboots it in its turn.
package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/program"
)

type options struct {
	nodeName, kubeconfig, hostRoot, listen string
}

func main() {
	var o options
	program.Program{
		Name:    "node-agent",
		Summary: "Keeps a host from rebooting itself, and reboots it when Rota grants it a turn.",
		Flags:   o.declare,
		Run:     o.run,
	}.Main()
}

func (o *options) declare(flags *pflag.FlagSet) {
	flags.StringVar(&o.nodeName, "node-name", "", "`name` of this host's Node (required)")
	program.KubeconfigFlag(flags, &o.kubeconfig)
	flags.StringVar(&o.hostRoot, "host-root", "/", "`directory` below which the host's files are read")
	flags.StringVar(&o.listen, "listen", "", "`address` for /healthz and /readyz, such as :8080; off by default")
}

func (o *options) run(ctx context.Context) error {
	if o.nodeName == "" {
		return errors.New("name this host's Node with --node-name or ROTA_NODE_NAME")
	}
	cluster, err := program.ClusterConfig(o.kubeconfig)
	if err != nil {
		return err
	}
	cluster.UserAgent = "rota-node-agent/" + program.Version()
	root, err := filepath.Abs(o.hostRoot)
	if err != nil {
		return err
	}
	a, err := agent.New(agent.Config{NodeName: o.nodeName, Cluster: cluster, Root: host.Root(root)})
	if err != nil {
		return err
	}
	if err := program.Serve(ctx, o.listen, program.Probes(a.Ready)); err != nil {
		return err
	}
	return a.Run(ctx)
}
