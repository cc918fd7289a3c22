package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/cluster"
)

// completionTimeout keeps an unreachable cluster from hanging the user's shell.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for an unknown flag.
}

// complete offers the words that are not on the command line yet. On an error it offers none.
func (c connection) complete(cmd *cobra.Command, args []string, typed string, words func(context.Context, client.Client) []string) ([]string, cobra.ShellCompDirective) {
	opened, err := c.open()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	offered := slices.DeleteFunc(words(ctx, opened), func(word string) bool {
		return word != render.Plain(word) || !strings.HasPrefix(word, typed) || slices.Contains(args, word)
	})
	slices.Sort(offered)
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

func (c connection) completeNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, func(ctx context.Context, c client.Client) []string { return c.NodeNames(ctx) })
}

func (c connection) completeHolders(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, fromLease(slotHolders))
}

func (c connection) completeVersions(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, fromLease(func(lease *cluster.Lease) (versions []string) {
		for _, seen := range lease.Roll.Versions {
			versions = append(versions, string(seen.Version))
		}
		return versions
	}))
}

func (c connection) completeBlocked(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, fromLease(func(lease *cluster.Lease) (releases []string) {
		for _, release := range lease.Blocked() {
			releases = append(releases, release.String())
		}
		return releases
	}))
}

func fromLease(words func(*cluster.Lease) []string) func(context.Context, client.Client) []string {
	return func(ctx context.Context, c client.Client) []string {
		lease, err := c.RebootLease(ctx)
		if err != nil {
			return nil
		}
		return words(cluster.LeaseOf(lease))
	}
}
