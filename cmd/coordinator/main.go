// Command coordinator gives a cluster's nodes their reboots in turn.
package main

import (
	"context"
	_ "time/tzdata" // the image has no zone files

	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // for a system with no CA certificates

	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

func main() {
	var options coordinator.Options
	program.Program{
		Name:    "coordinator",
		Summary: "Drains, reboots and verifies the nodes that opted in to Rota, in turn.",
		Flags: func(flags *pflag.FlagSet) {
			program.KubeconfigFlag(flags, &options.Kubeconfig)
			flags.StringVar(&options.Namespace, "namespace", protocol.DefaultNamespace, "namespace of Rota's policy, Leases and status")
			program.OptionalStringVar(flags, &options.Listen, "listen", ":8080", "address for /healthz, /readyz and /metrics")
			flags.StringVar(&options.FleetLockListen, "fleetlock-listen", "", "`address` of the FleetLock endpoint that holds zincati's reboots, such as :8081; off by default")
		},
		// Nearly all of the heap is the view of the cluster, which Go would let double.
		GCPercent: 40,
		Run:       func(ctx context.Context) error { return coordinator.Run(ctx, options) },
	}.Main()
}
