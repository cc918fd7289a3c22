package host

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

// Sysupdate is the state of a host whose image systemd-sysupdate installs.
type Sysupdate struct {
	// Pending is the newest installed version, if that is newer than the running one.
	Pending protocol.Version
	// Failed means that systemd-boot has used up the attempts to boot that version, and now skips it.
	Failed bool
}

// sysupdateScript makes no request to the update server.
const sysupdateScript = `part pending /usr/lib/systemd/systemd-sysupdate pending
entries() { bootctl list --json=short 2>/dev/null; }
part entries entries
`

// readSysupdate returns nil if the host has no systemd-sysupdate, or has not set it up.
func readSysupdate(ctx context.Context, root Root, bus Bus) (*Sysupdate, error) {
	found, err := runScript(ctx, root, bus, "asks systemd-sysupdate", sysupdateScript)
	if err != nil {
		return nil, err
	}
	return parseSysupdate(found)
}

// These match what `systemd-sysupdate pending` says. It exits with 1 both for "no" and for an error, so only its words tell them apart.
var (
	sysupdatePending    = regexp.MustCompile(`installed version '(.+)' is newer than booted version`)
	sysupdateNotPending = regexp.MustCompile(`(matches|is older than) booted version|find any suitable installed versions`)
)

func parseSysupdate(found parts) (*Sysupdate, error) {
	pending := found["pending"]
	match := sysupdatePending.FindStringSubmatch(pending.text)
	switch {
	case pending.missing() || strings.Contains(pending.text, "No transfer definitions found"):
		return nil, nil //nolint:nilnil // absent is neither a value nor an error
	case pending.status != 0 && sysupdateNotPending.MatchString(pending.text):
		return &Sysupdate{}, nil
	case pending.status != 0 || match == nil:
		return nil, pending.err("`systemd-sysupdate pending`")
	}
	s := &Sysupdate{Pending: protocol.ParseVersion(match[1])}
	var entries []struct {
		Version   protocol.Version
		TriesLeft *int
	}
	_ = json.Unmarshal([]byte(found["entries"].text), &entries) // with another boot loader, there are none
	for _, entry := range entries {
		s.Failed = s.Failed || entry.Version == s.Pending && entry.TriesLeft != nil && *entry.TriesLeft == 0
	}
	return s, nil
}
