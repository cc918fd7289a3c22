package host

import (
	"context"
	"regexp"
	"strings"
)

// BootcCommand says what the job bootc-fetch-apply-updates runs.
type BootcCommand string

// The kinds of command.
const (
	BootcStages  BootcCommand = ""        // it does not reboot, or there is no such job
	BootcShipped BootcCommand = "shipped" // bootc's own, which stages and then reboots
	BootcCustom  BootcCommand = "custom"  // an admin's, which reboots too
)

const (
	showBootcCommand = "systemctl show --property=ExecStart --value " + string(Bootc) + ".service"
	bootcScript      = "part bootc " + showBootcCommand + "\n"
)

var (
	execStartWords = regexp.MustCompile(`argv\[\]=(.*?) ; ignore_errors=`)
	shippedBootc   = regexp.MustCompile(`^/usr/bin/bootc (upgrade|update) --apply --quiet$`)
)

func parseBootcCommand(found parts) BootcCommand {
	switch commands := execStartWords.FindAllStringSubmatch(found["bootc"].text, -1); {
	case len(commands) == 1 && shippedBootc.MatchString(commands[0][1]):
		return BootcShipped
	case strings.Contains(found["bootc"].text, "--apply"):
		return BootcCustom
	}
	return BootcStages
}

// BootcDropIn is the file that keeps bootc from rebooting. A mask would not do, because the one command also fetches the updates.
const BootcDropIn = "/etc/systemd/system/" + string(Bootc) + ".service.d/50-rota.conf"

// HoldBootc gives bootc's job a drop-in with its shipped command, less --apply. The file appears whole or not at all.
func HoldBootc(ctx context.Context, root Root, bus Bus) error {
	if err := root.editRecord(func(record *Record) { record.DropIns = withUnit(record.DropIns, Bootc.Service(), true) }); err != nil {
		return err
	}
	return change(ctx, root, bus, "adds the drop-in for bootc", `umask 022
mkdir -p "${1%/*}"
printf '%s\n' '# Rota reboots this host in its turn. The label rota/managed=restore removes this file.' \
  '[Service]' 'ExecStart=' 'ExecStart=/usr/bin/bootc upgrade --quiet' >"$1.new"
sync "$1.new"
mv "$1.new" "$1"
systemctl daemon-reload
case $(`+showBootcCommand+`) in *--apply*) echo "a later drop-in puts --apply back; remove it from there"; exit 1 ;; esac`, BootcDropIn)
}

// ReleaseBootc undoes HoldBootc.
func ReleaseBootc(ctx context.Context, root Root, bus Bus) error {
	err := change(ctx, root, bus, "removes the drop-in for bootc", `rm -f "$1" "$1.new"
rmdir "${1%/*}" || true # it may have an admin's drop-ins too
systemctl daemon-reload`, BootcDropIn)
	if err != nil {
		return err
	}
	return root.editRecord(func(record *Record) { record.DropIns = withUnit(record.DropIns, Bootc.Service(), false) })
}
