package rollout

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// fleetVersions gives, for each OS, the version that its nodes are measured
// against: the newest in use that half of them have reached, or that a turn has
// proven. One node on a newer channel thus leaves nobody behind.
func (d *decider) fleetVersions(nodes []protocol.NodeStatus) map[string]protocol.Version {
	running, total := map[protocol.Release]int{}, map[string]int{}
	for _, node := range nodes {
		if node.Version != "" {
			running[protocol.Release{OS: node.OS, Version: node.Version}]++
			total[node.OS]++
		}
	}
	releases := slices.SortedFunc(maps.Keys(running), func(a, b protocol.Release) int { return cmp.Compare(a.String(), b.String()) })
	releases = releases[:min(len(releases), maxVersions)]
	fleet := map[string]protocol.Version{}
	for _, release := range releases {
		reached := running[release]
		for _, other := range releases {
			if other.OS == release.OS && release.Version.Before(other.Version) {
				reached += running[other]
			}
		}
		settled := 2*reached >= total[release.OS] || proven(&d.books.Roll, release, true)
		if best, ok := fleet[release.OS]; settled && !d.blockedVersions.Has(release) && (!ok || best.Before(release.Version)) {
			fleet[release.OS] = release.Version
		}
	}
	return fleet
}

// markDrift notes on each node the version that it lags behind.
func (d *decider) markDrift(nodes []protocol.NodeStatus) {
	fleet, behind := d.fleetVersions(nodes), map[protocol.Release]bool{}
	for i, node := range nodes {
		running := protocol.Release{OS: node.OS, Version: node.Version}
		if _, known := behind[running]; !known {
			behind[running] = node.Version.Before(fleet[node.OS])
		}
		if !behind[running] || node.Reason == protocol.NotManaged {
			continue
		}
		if nodes[i].Behind = fleet[node.OS]; node.Reason == protocol.UpToDate && node.Warnings == nil {
			nodes[i].Message = behindTheRest(node.Version, fleet[node.OS])
		}
	}
}
