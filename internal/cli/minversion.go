package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// leaveOutOtherOSes keeps the nodes of the OS that --min-version is for, and
// names the others. A node that was named is kept, so that it is refused.
func (r *request) leaveOutOtherOSes(nodes []*state.Node) (kept []*state.Node, leftOut []string, err error) {
	if r.minVersion.Version == "" {
		return nodes, nil, nil
	}
	os, err := osOfVersion(r.minVersion, nodes)
	if err != nil || os == "" || len(r.names) > 0 {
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

// osOfVersion gives the OS that a person named, or else the only one among the
// nodes whose versions can be compared with theirs. It is empty if there is none.
func osOfVersion(wanted protocol.Release, nodes []*state.Node) (string, error) {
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

func incomparable(node *state.Node, wanted protocol.Release) error {
	running, remedy := node.Report.Running(), "leave it out"
	if running.Flavour() != "" && wanted.Flavour() != "" && running.Flavour() != wanted.Flavour() {
		remedy += ", and give it a request of its own with a kernel of flavour " + running.Flavour()
	}
	if running.Flavour() != "" && wanted.Flavour() == "" && (wanted.OS == "" || wanted.OS == running.OS) {
		remedy += ", or give a kernel's release as uname -r prints it"
	}
	return fmt.Errorf("node %s runs %q, which cannot be compared with %s; %s", node.Name, running, wanted, remedy)
}
