package host

import (
	"context"
	"slices"
)

// RebootNeeded is where zypper and transactional-update ask for a reboot.
const RebootNeeded Sentinel = "/run/reboot-needed"

// Suse is the settings of the updaters on a SUSE host.
type Suse struct {
	// TransactionalReboots means that the job transactional-update reboots the host after an update, or has rebootmgr do so.
	TransactionalReboots bool
	// OSUpdateReboots means the same for the job os-update.
	OSUpdateReboots bool
}

// SuseInstalling reports whether transactional-update is running, or rpm is installing. zypper blocks shutdown by itself while it installs.
func (r Root) SuseInstalling() (bool, error) {
	if running, err := r.Exists("/run/transactional-update.pid"); running || err != nil {
		return running, err
	}
	return r.RpmLocked()
}

// suseScript reads each updater's files in the order in which the updater reads them.
const suseScript = `part transactional grep -hs '' /usr/etc/transactional-update.conf /usr/etc/transactional-update.conf.d/* /etc/transactional-update.conf
part os-update grep -hs '' /usr/share/os-update/os-update.conf /usr/etc/os-update.conf /etc/os-update.conf
`

func readSuse(ctx context.Context, root Root, bus Bus) (*Suse, error) {
	found, err := runScript(ctx, root, bus, "reads the updaters' settings", suseScript)
	if err != nil {
		return nil, err
	}
	return parseSuse(found), nil
}

// parseSuse takes any unknown method for one that reboots, as transactional-update does.
func parseSuse(found parts) *Suse {
	method := parseAssignments(found["transactional"].text)["REBOOT_METHOD"]
	return &Suse{
		TransactionalReboots: !slices.Contains([]string{"none", "kured", "notify"}, method),
		OSUpdateReboots:      parseAssignments(found["os-update"].text)["REBOOT_CMD"] != "none",
	}
}
