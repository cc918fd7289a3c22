package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
)

// A scope is the nodes that a command reads about. The zero scope is all of them.
type scope struct {
	names    []string
	selector string
}

func (s *scope) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Only the nodes that this label selector matches")
	_ = cmd.RegisterFlagCompletionFunc("selector", cobra.NoFileCompletions) // the flag exists
}

// parse serves as a command's Args.
func (s *scope) parse(cmd *cobra.Command, args []string) error {
	if s.names = nodeNames(args); !cmd.Flags().Changed("selector") {
		return nil
	}
	if len(args) > 0 {
		return errors.New("name nodes or give --selector, not both")
	}
	selector, err := policy.ParseSelector(s.selector)
	if err != nil {
		return fmt.Errorf("--selector %q %w", s.selector, err)
	}
	s.selector = selector.String()
	return nil
}

func (s scope) everything() bool { return len(s.names) == 0 && s.selector == "" }

// fewNodes is the most that are cheaper to ask for by name than to list.
const fewNodes = 20

// liveNodes reads those of the scope's Nodes that exist.
func (c cluster) liveNodes(ctx context.Context, s scope) (map[string]*state.Node, error) {
	queries := []metav1.ListOptions{{LabelSelector: s.selector}}
	if len(s.names) > 0 && len(s.names) <= fewNodes {
		queries = nil
		for _, name := range s.names {
			queries = append(queries, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
		}
	}
	var found []corev1.Node
	for _, query := range queries {
		list, err := c.client.CoreV1().Nodes().List(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("reading the nodes: %w", err)
		}
		found = append(found, list.Items...)
	}
	nodes := map[string]*state.Node{}
	for _, node := range found {
		if len(s.names) == 0 || slices.Contains(s.names, node.Name) {
			nodes[node.Name] = state.NodeOf(&node)
		}
	}
	return nodes, nil
}

func noSuchNode(name string) error {
	return fmt.Errorf("there is no node %q; see kubectl get nodes", name)
}

func notOptedIn(name string) error {
	return fmt.Errorf("node %s is not managed by Rota; to opt it in: kubectl rota opt-in %[1]s", name)
}

func (s scope) matchesNothing() error {
	if s.selector == "" {
		return errors.New("no node is managed by Rota; to opt one in: kubectl rota opt-in NODE")
	}
	return fmt.Errorf("no managed node matches %s; see kubectl get nodes --show-labels", s.selector)
}
