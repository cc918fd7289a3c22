package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
)

// targets are the nodes that a command changes. Unlike a scope, they are all nodes only if --all says so.
type targets struct {
	scope
	all bool
}

func (t *targets) addFlags(cmd *cobra.Command, connection connection) {
	t.addFlag(cmd)
	cmd.Flags().BoolVar(&t.all, "all", false, "Select every node that the command applies to")
	cmd.ValidArgsFunction = connection.completeNodes
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch err := t.parse(cmd, args); {
		case err != nil:
			return err
		case t.all && !t.IsAll():
			return errors.New("--all cannot be combined with node names or --selector")
		case !t.all && t.IsAll():
			return fmt.Errorf("name at least one node, or give --selector or --all, as in: %s worker-1", cmd.CommandPath())
		}
		return nil
	}
}

// find reads the targets, sorted by name. Its error lists every unknown name, not just the first.
func (t targets) find(ctx context.Context, c client.Client) ([]*cluster.Node, error) {
	found, err := c.Nodes(ctx, t.Scope)
	if err != nil {
		return nil, err
	}
	if unknown := slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool { return found[name] != nil }); len(unknown) > 0 {
		return nil, noneChangedError(unknownNodeErrors(unknown, c.NodeNames(ctx)), len(t.Names))
	}
	if len(found) == 0 && t.all {
		return nil, errors.New("the cluster has no nodes")
	} else if len(found) == 0 {
		return nil, fmt.Errorf("no node matches %s; see kubectl get nodes --show-labels", t.Selector)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *cluster.Node) int { return strings.Compare(a.Name, b.Name) }), nil
}

// unknownNodeErrors returns an error for each name, and suggests a known name where one is similar.
func unknownNodeErrors(names, known []string) (refusals multiError) {

	for i, name := range names {
		if i == maxNamed { // The rest are only counted, so do not search for suggestions.
			known = nil
		}
		if near := similarNames(name, known); len(near) > 0 {
			refusals = append(refusals, fmt.Errorf("there is no node %q; did you mean %s?", name, strings.Join(near, " or ")))
		} else if len(validation.IsDNS1123Subdomain(name)) > 0 {
			refusals = append(refusals, fmt.Errorf("%q is not a node name; give names as kubectl get nodes shows them, with spaces between", name))
		} else {
			refusals = append(refusals, noSuchNodeError(name))
		}
	}
	return refusals
}

// similarNames returns the few names with the least edit distance. A name also matches without its domain.
func similarNames(typed string, known []string) (near []string) {
	const most = 3
	least := min(2, len(typed)/3)
	for _, name := range known {
		host, _, _ := strings.Cut(name, ".")
		distance := min(levenshtein.ComputeDistance(strings.ToLower(typed), name), levenshtein.ComputeDistance(strings.ToLower(typed), host))
		if distance < least {
			least, near = distance, nil
		}
		if distance == least && len(near) < most {
			near = append(near, name)
		}
	}
	return near
}
