// Command node-agent runs on each node that Rota manages. It keeps the host from
// rebooting itself, reports when it needs to, and reboots it in its turn.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/program"
)

type options struct {
	nodeName, kubeconfig, hostRoot, listen string
	hostUnit                               bool

	sentinelPath, checkLine string
	sentinel                host.Sentinel
	check                   host.Command
}

func main() {
	var o options
	program.Program{
		Name:       "node-agent",
		Summary:    "Keeps a host from rebooting itself, and reboots it when Rota grants it a turn.",
		Flags:      o.declare,
		ConfigFile: true,
		// The live heap is under 1 MiB, and by default Go would let it grow to 4 MiB before
		// collecting.
		GCPercent: 25,
		Run:       o.run,
	}.Main()
}

func (o *options) declare(flags *pflag.FlagSet) {
	flags.StringVar(&o.nodeName, "node-name", "", "`name` of this host's Node; the host name in lower case by default")
	flags.BoolVar(&o.hostUnit, "host-unit", false, "run as a systemd service: wait for the kubeconfig and the Node, and have a pod's agent stand by")
	program.KubeconfigFlag(flags, &o.kubeconfig)
	flags.StringVar(&o.hostRoot, "host-root", "/", "`directory` below which the host's files are read")
	program.OptionalStringVar(flags, &o.sentinelPath, "sentinel", host.DefaultSentinel, "host `path` of a file that asks for a reboot")
	flags.StringVar(&o.checkLine, "check-command", "", "`command` to run on the host, with no shell: exit 0 if a reboot is needed, 1 if not")
	flags.StringVar(&o.listen, "listen", "", "`address` for /healthz and /readyz, such as :8080; off by default")
}

func (o *options) run(ctx context.Context) (err error) {
	if o.hostRoot, err = filepath.Abs(o.hostRoot); err != nil {
		return err
	}
	if o.sentinel, err = host.ParseSentinel(o.sentinelPath); err != nil {
		return program.SettingError{Flag: "sentinel", Err: fmt.Errorf("%q: %w", o.sentinelPath, err)}
	}
	if o.check, err = host.ParseCommand(o.checkLine); err != nil {
		// The error leaves the command out, because it may contain a secret.
		return program.SettingError{Flag: "check-command", Err: err}
	}
	if o.hostUnit {
		return o.runAsUnit(ctx)
	}
	return o.runAsPod(ctx)
}

// name returns the Node's name. Like kubelet, it defaults to the host name in lower case.
func (o *options) name() string {
	hostname, _ := os.Hostname() // agent.New refuses an empty name
	return cmp.Or(o.nodeName, strings.ToLower(strings.TrimSpace(hostname)))
}

func (o *options) cluster() (*rest.Config, error) {
	cluster, err := program.ClusterConfig(o.kubeconfig)
	if err != nil {
		return nil, err
	}
	cluster.UserAgent = "rota-node-agent/" + program.Version()
	return cluster, nil
}

func (o *options) newAgent(cluster *rest.Config, heartbeat func(status string)) (*agent.Agent, error) {
	return agent.New(agent.Config{NodeName: o.name(), Cluster: cluster, Root: host.Root(o.hostRoot), Sentinel: o.sentinel, Check: o.check, Heartbeat: heartbeat})
}
