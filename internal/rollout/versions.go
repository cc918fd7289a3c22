package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/ledger"
	"github.com/rota/rota/internal/rollout/view"
)

// VersionReport is what the cluster knows of one version.
type VersionReport struct {
	protocol.Release
	// Nodes run it, and StagedOn would boot it next.
	Nodes     []string  `json:"nodes"`
	StagedOn  []string  `json:"stagedOn"`
	FirstSeen time.Time `json:"firstSeen"`
	ProvenAt  time.Time `json:"provenAt,omitzero"`
	// NoPodTried means that its proof rests on a turn and the soak alone.
	NoPodTried bool `json:"noPodTried,omitempty"`
	Blocked    bool `json:"blocked"`
	Suspect    bool `json:"suspect"`
	// Cause is why it is blocked or suspect.
	Cause string `json:"cause,omitempty"`
}

// Versions lists each version that the Lease records, by OS and with the newest first. The snapshot needs only the Nodes, the Lease and the policy.
func Versions(snapshot view.Snapshot, now time.Time) (reports []VersionReport) {
	l := ledger.Read(view.New(snapshot, now))
	running, staged := map[protocol.Release][]string{}, map[protocol.Release][]string{}
	for _, node := range snapshot.AllNodes() {
		if _, labelled := node.Mode(); labelled && node.Report != nil {
			running[node.Report.Running()] = append(running[node.Report.Running()], node.Name)
			staged[node.Target()] = append(staged[node.Target()], node.Name)
		}
	}
	for _, record := range l.Roll().Versions {
		report := VersionReport{
			Release: record.Release, Nodes: append([]string{}, running[record.Release]...), StagedOn: append([]string{}, staged[record.Release]...),
			FirstSeen: record.FirstSeen, ProvenAt: record.ProvenAt, NoPodTried: record.NoPod,
		}
		if block := l.BlockOf(record.Release); block != nil {
			report.Blocked, report.Cause = true, block.Cause
		} else if at := slices.IndexFunc(l.Suspects, func(s protocol.Suspect) bool { return s.Release == record.Release }); at >= 0 {
			report.Suspect, report.Cause = true, l.Suspects[at].Evidence.String()
		}
		reports = append(reports, report)
	}
	slices.SortStableFunc(reports, func(a, b VersionReport) int {
		order, _ := b.Compare(a.Release)
		return cmp.Or(cmp.Compare(a.OS, b.OS), cmp.Compare(a.Flavour(), b.Flavour()), order)
	})
	return reports
}
