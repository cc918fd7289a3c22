package updater

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// Sentinel is a file whose existence asks for a reboot.
type Sentinel struct {
	Path     host.Sentinel
	Exists   bool
	Modified time.Time
	Fault    *protocol.Fault
}

// Name implements Source.
func (Sentinel) Name() protocol.SourceName { return "sentinel" }

// Describe implements Source.
func (s Sentinel) Describe(c Context) Answer {
	a := Answer{Fault: s.Fault}
	leftByUpdater := slices.ContainsFunc(c.Earlier, func(other protocol.Source) bool {
		return other.OwnSentinel != 0 && other.OwnSentinel == s.Modified.UnixNano()
	})
	// A file that appears during an install probably belongs to that install. Ignore it until the
	// install ends, when the installing source can say what it means.
	tooEarly := c.ThisBoot.Need == "" && slices.ContainsFunc(c.Earlier, func(other protocol.Source) bool { return other.Installing })
	if s.Exists && !leftByUpdater && !tooEarly {
		a.Need = protocol.NeedSentinel
	}

	// A missing sentinel shows that no reboot is needed only if some program would create it. That
	// is assumed if an admin chose the path, or if the file has been seen on a host with no other
	// source of updates.
	seen := s.Exists || c.Last.Name != "" && c.Last.Off == ""
	if s.Path == host.DefaultSentinel && (len(c.Earlier) > 0 || !seen) {
		a.Off = "nothing is known to write " + host.DefaultSentinel
	}
	return a
}
