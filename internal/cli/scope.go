package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// A scope is the nodes that a read-only command shows, as given by arguments or --selector. By default it is all of them.
type scope struct{ client.Scope }

func (s *scope) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.Selector, "selector", "l", "", "Only the nodes that this label selector matches")
	completeFlag(cmd, "selector", cobra.NoFileCompletions)
}

// parse validates the arguments and stores them. It has the signature of cobra's Args.
func (s *scope) parse(cmd *cobra.Command, args []string) error {
	if s.Names = nodeNames(args); !cmd.Flags().Changed("selector") {
		return nil
	}
	if len(args) > 0 {
		return errors.New("name nodes or give --selector, not both")
	}
	selector, err := policy.ParseSelector(s.Selector)
	if err != nil {
		return fmt.Errorf("--selector %q %w", s.Selector, err)
	}
	s.Selector = selector.String()
	return nil
}

// nodeNames drops repeated names, and accepts the form node/NAME that "kubectl get -o name" prints.
func nodeNames(args []string) []string {
	var names []string
	for _, arg := range args {
		name := strings.TrimPrefix(protocol.Unquote(arg), "node/")
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// managedNodes reads the nodes of the scope that Rota manages. A named node that is unknown or not managed is an error.
func (s scope) managedNodes(ctx context.Context, c client.Client) (map[string]*cluster.Node, error) {
	nodes, err := c.Nodes(ctx, s.Scope)
	if err != nil {
		return nil, err
	}
	unmanaged := func(_ string, node *cluster.Node) bool { return !takesTurns(node) }
	for _, name := range s.Names {
		if nodes[name] == nil {
			return nil, noSuchNodeError(name)
		}
		if unmanaged(name, nodes[name]) {
			return nil, notManagedError(name)
		}
	}
	if maps.DeleteFunc(nodes, unmanaged); len(nodes) == 0 {
		return nil, s.noMatchError()
	}
	return nodes, nil
}

func (s scope) noMatchError() error {
	if s.Selector == "" {
		return errors.New("no node is managed by Rota; to opt one in: kubectl rota opt-in NODE")
	}
	return fmt.Errorf("no managed node matches %s; see kubectl get nodes --show-labels", s.Selector)
}
