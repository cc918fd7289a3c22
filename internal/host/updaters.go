package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/protocol"
)

// Family says which updaters a host may have, going by its files alone. Flatcar has none of
// them, since update-engine is found on the bus.
type Family struct {
	Ostree, Apt, Dnf, Suse bool
	// ImageVersion is os-release's IMAGE_VERSION, without which systemd-sysupdate cannot tell what is newer.
	ImageVersion protocol.Version
}

// Family reads the host's family.
func (r Root) Family() Family {
	fields, _ := r.osRelease() // Release reports the error
	ids := strings.Fields(fields["ID"] + " " + fields["ID_LIKE"])
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(ids, name) })
	}
	if booted, _ := r.Modified("/run/ostree-booted"); !booted.IsZero() {
		return Family{Ostree: true}
	}
	if fields["ID"] == "flatcar" {
		return Family{}
	}
	return Family{
		Apt: is("debian", "ubuntu"), Dnf: is("fedora", "rhel", "centos"), Suse: is("suse", "opensuse"),
		ImageVersion: protocol.ParseVersion(fields["IMAGE_VERSION"]),
	}
}

// Job is a timer, and the service of the same name that it starts.
type Job string

// The jobs that fetch updates, and the one that only reboots.
const (
	AptUpgrade          Job = "apt-daily-upgrade"
	Bootc               Job = "bootc-fetch-apply-updates"
	RpmOstree           Job = "rpm-ostreed-automatic"
	DnfAutomatic        Job = "dnf-automatic"
	DnfAutomaticInstall Job = "dnf-automatic-install"
	Dnf5Automatic       Job = "dnf5-automatic"
	TransactionalUpdate Job = "transactional-update"
	OSUpdate            Job = "os-update"
	SysupdateJob        Job = "systemd-sysupdate"
	SysupdateRenamed    Job = "systemd-sysupdate-update" // its name in later releases of systemd

	SysupdateReboot Job = "systemd-sysupdate-reboot"
)

// Timer is the job's timer.
func (j Job) Timer() protocol.Unit { return protocol.Unit(j + ".timer") }

// Service is the job's service.
func (j Job) Service() protocol.Unit { return protocol.Unit(j + ".service") }

// familyJobs says which jobs the hosts of each family may have.
var familyJobs = []struct {
	in   func(Family) bool
	jobs []Job
}{
	{func(f Family) bool { return f.Ostree }, []Job{Bootc, RpmOstree}},
	{func(f Family) bool { return f.ImageVersion != "" }, []Job{SysupdateJob, SysupdateRenamed, SysupdateReboot}},
	{func(f Family) bool { return f.Apt }, []Job{AptUpgrade}},
	{func(f Family) bool { return f.Dnf }, []Job{DnfAutomatic, DnfAutomaticInstall, Dnf5Automatic}},
	{func(f Family) bool { return f.Suse }, []Job{TransactionalUpdate, OSUpdate}},
}

// Units lists the units that fetch updates or reboot on hosts of this family.
func (f Family) Units() (units []protocol.Unit) {
	for _, row := range familyJobs {
		if !row.in(f) {
			continue
		}
		for _, job := range row.jobs {
			units = append(units, job.Timer(), job.Service())
		}
	}
	if f.Ostree {
		units = append(units, ZincatiService, OstreeBootComplete)
	}
	return units
}

// Fetchers lists the units that fetch updates on a host of any family. Rota masks those in use on a frozen host.
func Fetchers() []protocol.Unit {
	units := []protocol.Unit{ZincatiService}
	for _, row := range familyJobs {
		for _, job := range row.jobs {
			if job != SysupdateReboot {
				units = append(units, job.Timer())
			}
		}
	}
	return units
}

// Files lists the files that an updater of this family changes when it installs something.
func (f Family) Files() []string {
	switch {
	case f.Ostree:
		return []string{ostreeStaged, ostreeLock, "/boot/loader"}
	case f.Dnf:
		return []string{"/boot", "/boot/grub2/grubenv", rpmDatabase + "/rpmdb.sqlite", rpmDatabase + "/Packages"}
	}
	return nil
}

// Sentinel is the file that an updater of this family writes when it wants a reboot, besides the usual one. Most have none.
func (f Family) Sentinel() Sentinel {
	switch {
	case f.Ostree:
		return ostreeStaged
	case f.Suse:
		return RebootNeeded
	}
	return ""
}

// Stamp gives a text that changes whenever one of the files does.
func (r Root) Stamp(hostPaths []string) string {
	var stamp strings.Builder
	for _, path := range hostPaths {
		modified, _ := r.Modified(path) // a change in a file that cannot be read is found by polling
		fmt.Fprintln(&stamp, modified.UnixNano())
	}
	return stamp.String()
}

// NeedsPrograms reports whether the agent must run programs on the host to learn of its updates.
func (f Family) NeedsPrograms() bool { return f.Ostree || f.ImageVersion != "" || f.Dnf || f.Suse }

// Updaters is what the host's own programs say of its updates. At most one field is set.
type Updaters struct {
	Ostree    *Ostree
	Sysupdate *Sysupdate
	Dnf       *Dnf
	Suse      *Suse
}

// ReadUpdaters asks the first of the family's updaters that the host turns out to have. With an error,
// it says which that was. needsRestarting is false if something else tells whether dnf's packages need a reboot.
func ReadUpdaters(ctx context.Context, root Root, bus Bus, family Family, needsRestarting bool) (Updaters, protocol.FaultSource, error) {
	u, source, err := readUpdaters(ctx, root, bus, family, needsRestarting)
	// An old systemd, such as that of RHEL 7 or Amazon Linux 2, does not know the properties that a script's unit has. Those hosts have none of these updaters.
	if reply, _ := errors.AsType[dbus.Error](err); reply.Name == "org.freedesktop.DBus.Error.PropertyReadOnly" && !family.Ostree {
		return Updaters{}, source, nil
	}
	return u, source, err
}

func readUpdaters(ctx context.Context, root Root, bus Bus, family Family, needsRestarting bool) (u Updaters, source protocol.FaultSource, err error) {
	if family.Ostree {
		u.Ostree, err = readOstree(ctx, root, bus)
		return u, protocol.FaultOstree, err
	}
	if family.ImageVersion != "" {
		if u.Sysupdate, err = readSysupdate(ctx, root, bus); err != nil || u.Sysupdate != nil {
			return u, protocol.FaultSysupdate, err
		}
	}
	switch {
	case family.Dnf:
		u.Dnf, err = readDnf(ctx, root, bus, needsRestarting)
		return u, protocol.FaultDnf, err
	case family.Suse:
		u.Suse, err = readSuse(ctx, root, bus)
	}
	return u, protocol.FaultFiles, err
}
