package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/ledger"
)

// series is a set of releases that have an order: those of one OS, and one flavour of kernel.
type series struct{ os, flavour string }

func seriesOf(release protocol.Release) series { return series{release.OS, release.Flavour()} }

func releaseOf(node protocol.NodeStatus) protocol.Release {
	return protocol.Release{OS: node.OS, Version: node.Version}
}

// fleetVersions gives, for each series, the release that its nodes are measured
// against: the newest in use that half of them have reached, or that a turn has
// proven. One node on a newer channel thus leaves nobody behind.
func (d *describer) fleetVersions(running map[protocol.Release]int) map[series]protocol.Release {
	releases := slices.SortedFunc(maps.Keys(running), func(a, b protocol.Release) int { return cmp.Compare(a.String(), b.String()) })
	members, total := map[series][]protocol.Release{}, map[series]int{}
	for _, release := range releases[:min(len(releases), ledger.MaxVersions)] {
		key := seriesOf(release)
		members[key], total[key] = append(members[key], release), total[key]+running[release]
	}
	fleet := map[series]protocol.Release{}
	for key, releases := range members {
		slices.SortStableFunc(releases, func(a, b protocol.Release) int { order, _ := b.Compare(a); return order })
		var reached int
		for _, release := range releases { // the newest first
			reached += running[release]
			if (2*reached >= total[key] || !d.Ledger.Roll().Unproven(release)) && d.Ledger.BlockOf(release) == nil {
				fleet[key] = release
				break
			}
		}
	}
	return fleet
}

// markDrift notes on each node the version that it lags behind.
func (d *describer) markDrift(nodes []protocol.NodeStatus) {
	running := map[protocol.Release]int{}
	for _, node := range nodes {
		running[releaseOf(node)]++
	}
	maps.DeleteFunc(running, func(release protocol.Release, _ int) bool { return !release.Ordered() })
	fleet, behind := d.fleetVersions(running), map[protocol.Release]protocol.Version{}
	for release := range running {
		if newest := fleet[seriesOf(release)]; release.Before(newest) {
			behind[release] = newest.Version
		}
	}
	for i, node := range nodes {
		newest := behind[releaseOf(node)]
		if newest == "" || node.Reason == protocol.NotManaged {
			continue
		}
		if nodes[i].Behind = newest; node.Reason == protocol.UpToDate && !slices.Contains(node.Warnings, node.Message) {
			nodes[i].Message = fmt.Sprintf("No reboot is needed, but the node runs %s, and %s is in use on %s; if no update comes, check its updater and its image.",
				node.Version, newest, phrase.Count(running[protocol.Release{OS: node.OS, Version: newest}], "node"))
		}
	}
}
