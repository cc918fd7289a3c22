// Command kubectl-rota is Rota's plugin for kubectl.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	// For kubeconfigs that sign in through OIDC, as kubectl's own do.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"

	"github.com/rota/rota/internal/cli"
	"github.com/rota/rota/internal/program"
)

func main() {
	args := os.Args[1:]
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(cli.Run(context.Background(), program.Version(), args, os.Stdout, os.Stderr))
}
