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

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// targets are the nodes that a command changes. Unlike a scope, they are never all by default.
type targets struct {
	scope
	all bool
}

func (t *targets) bind(cmd *cobra.Command, connection connection) {
	t.addFlag(cmd)
	cmd.Flags().BoolVar(&t.all, "all", false, "Every node that the command applies to")
	cmd.ValidArgsFunction = connection.completeNodes
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch err := t.parse(cmd, args); {
		case err != nil:
			return err
		case t.all && !t.everything():
			return errors.New("--all takes neither node names nor --selector")
		case !t.all && t.everything():
			return fmt.Errorf("name at least one node, or give --selector or --all, as in: %s worker-1", cmd.CommandPath())
		}
		return nil
	}
}

// nodeNames also takes names as "kubectl get -o name" prints them, and drops repeats.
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

// find reads the targets, by name. It refuses every unknown name, not just the first.
func (c cluster) find(ctx context.Context, t targets) ([]*state.Node, error) {
	found, err := c.liveNodes(ctx, t.scope)
	if err != nil {
		return nil, err
	}
	if unknown := slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return found[name] != nil }); len(unknown) > 0 {
		return nil, noneChanged(c.refuseUnknown(ctx, unknown), len(t.names))
	}
	if len(found) == 0 && t.all {
		return nil, errors.New("the cluster has no nodes")
	} else if len(found) == 0 {
		return nil, fmt.Errorf("no node matches %s; see kubectl get nodes --show-labels", t.selector)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *state.Node) int { return strings.Compare(a.Name, b.Name) }), nil
}

func noneChanged(refusals refusalsError, nodes int) error {
	if more := len(refusals) - fewNodes; more > 0 {
		refusals = append(refusals[:fewNodes], fmt.Errorf("and %d more", more))
	}
	if nodes > 1 {
		refusals = append(refusals, errors.New("no node was changed"))
	}
	return refusals
}

func (c cluster) refuseUnknown(ctx context.Context, names []string) (refusals refusalsError) {
	known := c.allNodeNames(ctx)
	for i, name := range names {
		if i == fewNodes { // these are only counted
			known = nil
		}
		if near := nearNames(name, known); len(near) > 0 {
			refusals = append(refusals, fmt.Errorf("there is no node %q; did you mean %s?", name, strings.Join(near, " or ")))
		} else if len(validation.IsDNS1123Subdomain(name)) > 0 {
			refusals = append(refusals, fmt.Errorf("%q is not a node name; give names as kubectl get nodes shows them, with spaces between", name))
		} else {
			refusals = append(refusals, noSuchNode(name))
		}
	}
	return refusals
}

// nearNames gives the few nearest names, counting a host's name without its domain.
func nearNames(typed string, known []string) (near []string) {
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
