package protocol

import (
	"strings"

	"github.com/coreos/go-semver/semver"
)

// Version is an OS version as the host spells it. Empty means unknown.
type Version string

// ParseVersion cleans a version from a host. update-engine's placeholders for
// "none" and "forgotten" become the unknown version.
func ParseVersion(text string) Version {
	text = CleanTo(text, maxToken)
	if text == "0.0.0" || text == "0.0.0.0" {
		return ""
	}
	return Version(text)
}

// Compare orders two versions. It reports false unless they are the same text
// or both are semver, where "24.04" is read as 24.4.0.
func (v Version) Compare(other Version) (order int, ok bool) {
	if v == other {
		return 0, v != ""
	}
	a, errA := v.semver()
	b, errB := other.semver()
	if errA != nil || errB != nil {
		return 0, false
	}
	return a.Compare(*b), true
}

// Same reports whether both name one known release, whatever its build suffix.
func (v Version) Same(other Version) bool {
	order, ok := v.Compare(other)
	return ok && order == 0
}

// Before reports whether v is known to be older than other.
func (v Version) Before(other Version) bool {
	order, ok := v.Compare(other)
	return ok && order < 0
}

func (v Version) semver() (*semver.Version, error) {
	text := strings.TrimPrefix(string(v), "v")
	return semver.NewVersion(text + strings.Repeat(".0", max(0, 2-strings.Count(text, "."))))
}
