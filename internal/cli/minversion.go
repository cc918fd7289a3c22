package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// filterByOS keeps the nodes of the OS that --min-version is for, and describes the others.
// If the user named the nodes, all are kept, so that one of another OS causes an error.
func (r *request) filterByOS(nodes []*cluster.Node) (kept []*cluster.Node, leftOut []string, err error) {
	if r.minVersion.Version == "" {
		return nodes, nil, nil
	}
	os, err := osOfVersion(r.minVersion, nodes)
	if err != nil || os == "" || len(r.Names) > 0 {
		return nodes, nil, err
	}
	for _, node := range nodes {
		if node.Report == nil || strings.EqualFold(node.Report.OS, os) {
			kept = append(kept, node)
		} else {
			leftOut = append(leftOut, fmt.Sprintf("%s (%s)", node.Name, node.Report.OS))
		}
	}
	if len(kept) == 0 {
		return nil, nil, fmt.Errorf("none of these nodes runs %s, so nothing changed; kubectl rota status NODE shows a node's OS", os)
	}
	return kept, leftOut, nil
}

// osOfVersion finds the OS that a version is for: the one that the user named, or else the
// only one among the nodes whose versions can be compared with it. It is empty if there is none.
func osOfVersion(wanted protocol.Release, nodes []*cluster.Node) (string, error) {
	if wanted.OS != "" {
		return wanted.OS, nil
	}
	fitting := map[string]bool{}
	for _, node := range nodes {
		if node.Report == nil {
			continue
		}
		if _, ok := node.Report.Running().Compare(wanted); ok {
			fitting[node.Report.OS] = true
		}
	}
	oses := slices.Sorted(maps.Keys(fitting))
	if len(oses) > 1 {
		return "", fmt.Errorf("--min-version %s could be a version of %s, and versions compare only within one OS; name it, as in %s/%[1]s",
			wanted, strings.Join(oses, " or "), oses[0])
	}
	return strings.Join(oses, ""), nil
}

func incomparableError(node *cluster.Node, wanted protocol.Release) error {
	running, remedy := node.Report.Running(), "leave that node out"
	if running.Flavour() != "" && wanted.Flavour() != "" && running.Flavour() != wanted.Flavour() {
		remedy += ", and request it separately, with a kernel version of flavour " + running.Flavour()
	}
	if running.Flavour() != "" && wanted.Flavour() == "" && (wanted.OS == "" || wanted.OS == running.OS) {
		remedy += ", or give a kernel's release as uname -r prints it"
	}
	return fmt.Errorf("node %s runs %q, which cannot be compared with %s; %s", node.Name, running, wanted, remedy)
}
