package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
)

// completionPatience keeps a cluster that is down from hanging a shell.
const completionPatience = 5 * time.Second

// complete offers the words that are not on the line yet. A failure offers none.
func (c connection) complete(cmd *cobra.Command, args []string, typed string, words func(context.Context, cluster) []string) ([]string, cobra.ShellCompDirective) {
	cluster, err := c.open()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
	defer cancel()
	offered := slices.DeleteFunc(words(ctx, cluster), func(word string) bool {
		return word != plain(word) || !strings.HasPrefix(word, typed) || slices.Contains(args, word)
	})
	slices.Sort(offered)
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

func (c connection) completeNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, func(ctx context.Context, c cluster) []string { return c.allNodeNames(ctx) })
}

func (c connection) completeHolders(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, fromLease(holders))
}

func (c connection) completeVersions(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, fromLease(func(lease *state.Lease) (versions []string) {
		for _, seen := range lease.Roll.Versions {
			versions = append(versions, string(seen.Version))
		}
		return versions
	}))
}

func (c connection) completeBlocked(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.complete(cmd, args, typed, fromLease(func(lease *state.Lease) (releases []string) {
		for _, release := range lease.Blocked() {
			releases = append(releases, release.String())
		}
		return releases
	}))
}

func fromLease(words func(*state.Lease) []string) func(context.Context, cluster) []string {
	return func(ctx context.Context, c cluster) []string {
		lease, err := c.rebootLease(ctx)
		if err != nil {
			return nil
		}
		return words(state.LeaseOf(lease))
	}
}
