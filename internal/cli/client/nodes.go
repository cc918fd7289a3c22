package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// A Scope selects nodes by name or by label. The zero Scope selects all of them.
type Scope struct {
	Names    []string
	Selector string
}

// IsAll reports whether the scope selects every node.
func (s Scope) IsAll() bool { return len(s.Names) == 0 && s.Selector == "" }

// maxReadByName is the most nodes for which a request each is cheaper than listing all nodes.
const maxReadByName = 20

// Nodes reads the Nodes of a scope, by name. A name with no Node is left out.
func (c Client) Nodes(ctx context.Context, s Scope) (map[string]*cluster.Node, error) {
	queries := []metav1.ListOptions{{LabelSelector: s.Selector}}
	if len(s.Names) > 0 && len(s.Names) <= maxReadByName {
		queries = nil
		for _, name := range s.Names {
			queries = append(queries, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
		}
	}
	var found []corev1.Node
	for _, query := range queries {
		list, err := c.api.CoreV1().Nodes().List(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("reading the nodes: %w", err)
		}
		found = append(found, list.Items...)
	}
	nodes := map[string]*cluster.Node{}
	for _, node := range found {
		if len(s.Names) == 0 || slices.Contains(s.Names, node.Name) {
			nodes[node.Name] = cluster.NodeOf(&node)
		}
	}
	return nodes, nil
}

// NodeNames lists every node's name, for suggestions and completion, so it ignores errors.
// It asks for a table, which is a small response even for 5,000 nodes.
func (c Client) NodeNames(ctx context.Context) (names []string) {
	var table metav1.Table
	body, err := c.api.CoreV1().RESTClient().Get().Resource("nodes").Param("includeObject", "None").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &table) != nil {
		return nil
	}
	for _, row := range table.Rows {
		names = append(names, fmt.Sprint(row.Cells[0]))
	}
	return names
}

// LabelManager returns the field manager that last set rota/managed on a node, or "" if that is unknown.
func (c Client) LabelManager(ctx context.Context, name string) string {
	node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	for _, entry := range node.ManagedFields {
		var owned struct {
			Metadata struct {
				Labels map[string]json.RawMessage `json:"f:labels"`
			} `json:"f:metadata"`
		}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil && owned.Metadata.Labels["f:"+protocol.KeyManaged] != nil {
			return entry.Manager
		}
	}
	return ""
}
