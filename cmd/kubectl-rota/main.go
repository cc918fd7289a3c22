// Command kubectl-rota is Rota's plugin for kubectl.
package main

import (
	"context"
	"os"

	// For kubeconfigs that sign in through OIDC, as kubectl's own do.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"

	"github.com/rota/rota/internal/cli"
	"github.com/rota/rota/internal/program"
)

func main() {
	os.Exit(cli.Run(context.Background(), program.Version(), os.Args[1:], os.Stdout, os.Stderr))
}
