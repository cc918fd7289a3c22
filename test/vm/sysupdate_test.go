//go:build vm

package vm_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/vm/guest"
)

// useSysupdate has systemd-sysupdate keep two versions of an image side by side. A version is an initrd, an os-release,
// and a boot entry with one attempt. The root file system is shared, because copying one would take minutes under emulation.
const useSysupdate = `
mkdir -p /etc/sysupdate.d /srv/images /var/images /boot/efi/images
cp "/boot/vmlinuz-$(uname -r)" /boot/efi/images/linux
transfer() {
	printf '[Transfer]\nProtectVersion=%%A\n[Source]\nType=regular-file\nPath=/srv/images\nMatchPattern=%s\n' "$2"
	printf '[Target]\nType=regular-file\nPath=%s\nMatchPattern=%s\nInstancesMax=2\n%b' "$1" "$3" "$4"
}
transfer /var/images release_@v release_@v >/etc/sysupdate.d/1-release.transfer
transfer /boot/efi/images initrd_@v initrd_@v >/etc/sysupdate.d/2-initrd.transfer
transfer /boot/efi/loader/entries os_@v.conf 'os_@v+@l-@d.conf os_@v+@l.conf os_@v.conf' 'TriesLeft=1\nTriesDone=0\n' >/etc/sysupdate.d/3-entry.transfer

cat >/usr/local/bin/publish <<'END'
#!/bin/sh -e
{ grep -v ^IMAGE_VERSION= /usr/lib/os-release; echo "IMAGE_VERSION=$1"; } >"/srv/images/release_$1"
cp "/boot/initrd.img-$(uname -r)" "/srv/images/initrd_$1"
cat >"/srv/images/os_$1.conf" <<ENTRY
sort-key a
version $1
linux /images/linux
initrd /images/initrd_$1
options $(grep -v '^#' /etc/kernel/cmdline | tr '\n' ' ') systemd.mount-extra=/var/images/release_$1:/usr/lib/os-release:none:bind
ENTRY
END
chmod +x /usr/local/bin/publish
echo IMAGE_VERSION=1 >>/usr/lib/os-release
sed -i '/^default/d' /boot/efi/loader/loader.conf

# The timers must not fire during the test.
for timer in systemd-sysupdate.timer systemd-sysupdate-reboot.timer; do
	mkdir /etc/systemd/system/$timer.d
	printf '[Timer]\nOnCalendar=\nOnActiveSec=1d\n' >/etc/systemd/system/$timer.d/test.conf
done
systemctl enable --now systemd-sysupdate.timer systemd-sysupdate-reboot.timer`

func TestSysupdateBootsAnImageAndFallsBackFromTheNext(t *testing.T) {
	const update, imageVersion = "systemctl start --wait systemd-sysupdate.service", `. /etc/os-release; echo "$IMAGE_VERSION"`
	s := start(t)
	s.run(useSysupdate)
	kubelet := s.startUnit()
	s.manage(0)
	s.expectVersions("1", "")
	s.expectOutput("systemctl is-enabled systemd-sysupdate-reboot.timer || true", "masked")

	s.run("publish 2; " + update)
	s.awaitBoot(kubelet, 2)
	s.expectOutput(imageVersion, "2")
	s.await("the turn has ended well", func() error { return s.CheckOutcome(s.Context(), guest.Name, protocol.OutcomeRebooted) })
	s.expectVersions("2", "")

	// With its initrd cut short, the kernel finds no disk and panics.
	s.run("systemctl start systemd-bless-boot.service; publish 3; truncate --size=4K /srv/images/initrd_3; " + update)
	s.awaitBoot(kubelet, 3)
	s.expectOutput(imageVersion, "2")
	s.run("ls /boot/efi/loader/entries/os_3+0-1.conf")
	s.await("the version is blocked", func() error {
		return errors.Join(s.CheckOutcome(s.Context(), guest.Name, protocol.OutcomeRolledBack), s.CheckReason(s.Context(), guest.Name, protocol.VersionBlocked))
	})
	// sysupdate still calls that version pending, but the boot loader skips it, so it is not staged.
	s.expectVersions("2", "")
	console, err := s.guest.Console()
	s.Must(err)
	if panics := strings.Count(console, "] Kernel panic - not syncing"); panics != 1 {
		t.Errorf("the console shows %d panics, want 1", panics)
	}
	s.Must(s.History().CheckWentDown(guest.Name, guest.Name))
}
