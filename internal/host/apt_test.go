package host_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

const oldKernel, newKernel protocol.Version = "6.12.90+deb13-amd64", "6.12.90+deb13.1-amd64"

func readApt(t *testing.T, root string) host.Apt {
	t.Helper()
	apt, err := host.Root(root).Apt(oldKernel)
	assert.NoError(t, err)
	return apt
}

// The real apt-get works on a root of its own, with a mirror on loopback.
func TestListsCountAsRefreshedOnlyWhenTheMirrorAnswers(t *testing.T) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		t.Fatal("this test runs apt-get on a directory of its own: install your system's apt package")
	}
	root, repository := t.TempDir(), t.TempDir()
	publish := func(at time.Time) {
		const index = "Package: a\nVersion: 1\nArchitecture: all\n\n"
		put(t, repository, "Packages", index)
		put(t, repository, "Release", fmt.Sprintf("Date: %s\nSHA256:\n %x %d Packages\n", at.UTC().Format(time.RFC1123), sha256.Sum256([]byte(index)), len(index)))
		assert.NoError(t, os.Chtimes(filepath.Join(repository, "Release"), at, at))
	}
	mirror := httptest.NewServer(http.FileServer(http.Dir(repository)))
	defer mirror.Close()
	put(t, root, "etc/apt/sources.list", "deb [trusted=yes] "+mirror.URL+" ./\n")
	put(t, root, "var/lib/dpkg/status", "")
	assert.NoError(t, os.MkdirAll(filepath.Join(root, "var/lib/apt/lists/partial"), 0o755))
	put(t, root, "apt.conf", fmt.Sprintf(`Dir %q; Dir::State::status "%[1]s/var/lib/dpkg/status"; Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";
		Acquire::Retries "0"; Acquire::http::Proxy "DIRECT"; APT::Sandbox::User "root";`, root))
	update := func(want time.Time) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "apt-get", "update")
		cmd.Env = []string{"APT_CONFIG=" + filepath.Join(root, "apt.conf"), "PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		put(t, root, "var/lib/apt/periodic/update-stamp", "") // as apt's timer does after exit status 0
		if got := readApt(t, root).Refreshed; !got.Equal(want) {
			t.Errorf("refreshed at %s, want %s", got, want)
		}
	}

	lastWeek, today := time.Now().Add(-7*24*time.Hour).Truncate(time.Second), time.Now().Add(-time.Hour).Truncate(time.Second)
	publish(lastWeek)
	update(lastWeek)
	publish(today)
	update(today)
	mirror.Close()
	update(today)
}

func TestDpkgsLockIsSeenAndNotTaken(t *testing.T) {
	root := t.TempDir()
	put(t, root, "var/lib/dpkg/lock-frontend", "")
	file, err := os.OpenFile(filepath.Join(root, "var/lib/dpkg/lock-frontend"), os.O_RDWR, 0)
	assert.NoError(t, err)
	if readApt(t, root).Locked {
		t.Error("locked, with no holder")
	}
	// This kind of lock conflicts with dpkg's kind even within one process.
	assert.NoError(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	if !readApt(t, root).Locked {
		t.Error("not locked, with a holder")
	}
	assert.NoError(t, file.Close())
}

func TestKernelsComeFromBootOrElseFromThePackagesThatAskedForAReboot(t *testing.T) {
	root := t.TempDir()
	put(t, root, "run/reboot-required.pkgs", "libc6\r\nlinux-image-generic\nlinux-image-6.8.0-101-generic\nlinux-image-unsigned-6.8.0-102-generic\nlinux-base\n")
	if got := readApt(t, root).Kernels; !slices.Equal(got, []protocol.Version{"6.8.0-101-generic", "6.8.0-102-generic"}) {
		t.Errorf("with an empty /boot: %q", got)
	}
	for _, name := range []string{"vmlinuz", "vmlinuz.old", "config-" + string(newKernel), "vmlinuz-" + string(oldKernel), "vmlinuz-" + string(newKernel) + ".dpkg-new"} {
		put(t, root, "boot/"+name, "")
	}
	if got := readApt(t, root).Kernels; !slices.Equal(got, []protocol.Version{oldKernel}) {
		t.Errorf("with one kernel in /boot: %q", got)
	}
}

func TestAFileThatCannotBeReadIsAnError(t *testing.T) {
	for _, path := range []string{"boot/grub/grub.cfg", "boot/efi/loader/loader.conf", "etc/apt/apt.conf", "run/reboot-required.pkgs"} {
		root := t.TempDir()
		assert.NoError(t, os.MkdirAll(filepath.Join(root, path), 0o755))
		_, err := host.Root(root).Apt(oldKernel)
		wantError(t, err, path)
	}
}

func grubConfig(choice string) string {
	entry := func(title, id string, kernel protocol.Version) string {
		return fmt.Sprintf("menuentry '%s' --class debian $menuentry_id_option '%s' {\n\tif [ x$grub_platform = xxen ]; then insmod xzio; fi\n\tlinux\t\"/boot/vmlinuz-%s\" root=/dev/vda1 ro\n}\n", title, id, kernel)
	}
	return `if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="` + choice + `"
fi
function load_video {
  insmod all_video
}
` + entry("Debian", "simple", newKernel) + "submenu 'Advanced options' $menuentry_id_option 'advanced' {\n" +
		entry("With the new", "new", newKernel) + entry("With the new (recovery mode)", "new-recovery", newKernel) + entry("With the old", "old", oldKernel) + "}\n"
}

func TestGrubsNextKernel(t *testing.T) {
	for _, test := range []struct {
		choice, env string
		want        protocol.Version
	}{
		{"0", "", newKernel},
		{"0", "saved_entry=1>2", newKernel},
		{"1>2", "", oldKernel},
		{"Advanced options>With the old", "", oldKernel},
		{"advanced>old", "", oldKernel},
		{"${saved_entry}", "", newKernel},
		{"${saved_entry}", "saved_entry=advanced>old", oldKernel},
		{"${saved_entry}", "saved_entry=advanced>old\nnext_entry=0", newKernel},
		{"With the old", "", newKernel}, // a title is not looked for in a submenu
		{"advanced>removed", "", newKernel},
		{"7", "", newKernel},
	} {
		root := t.TempDir()
		put(t, root, "boot/grub/grub.cfg", grubConfig(test.choice))
		put(t, root, "boot/grub/grubenv", "# GRUB Environment Block\n"+test.env+"\n"+strings.Repeat("#", 900))
		if loader := readApt(t, root).Loader; loader == nil || loader.Next != test.want {
			t.Errorf("%q with %q: got %+v, want %s", test.choice, test.env, loader, test.want)
		}
	}
}

func TestSystemdBootsNextKernel(t *testing.T) {
	for _, test := range []struct{ counter, config, want string }{
		{"", "", fmt.Sprint(newKernel, " [] []")},
		{"+1", "#timeout 3\r\ndefault MACHINE-*\r\n", fmt.Sprint(newKernel, " [", newKernel, "] []")},
		{"+2-1", "", fmt.Sprint(newKernel, " [] []")},
		{"+0-1", "", fmt.Sprint(oldKernel, " [] [", newKernel, "]")},
		{"", "default machine-" + string(oldKernel) + ".conf", fmt.Sprint(oldKernel, " [] []")},
		{"", "default removed", fmt.Sprint(newKernel, " [] []")},
		{"", "default @saved", "unknown"},
	} {
		root, got := t.TempDir(), "unknown"
		put(t, root, "boot/efi/loader/loader.conf", test.config)
		for kernel, counter := range map[protocol.Version]string{oldKernel: "", newKernel: test.counter} {
			put(t, root, fmt.Sprintf("boot/efi/loader/entries/machine-%s%s.conf", kernel, counter), fmt.Sprintf("title      Debian\nversion    %s\n", kernel))
		}
		put(t, root, "boot/efi/loader/entries/machine-6.12.43+deb13-cloud-amd64.conf", "version 6.12.43+deb13-cloud-amd64\n")
		if loader := readApt(t, root).Loader; loader != nil {
			got = fmt.Sprint(loader.Next, " ", loader.Untried, " ", loader.Failed)
		}
		if got != test.want {
			t.Errorf("%q with %q: got %s, want %s", test.counter, test.config, got, test.want)
		}
	}
}

// A guest whose hypervisor loads its kernel may still have a GRUB on its disk.
func TestABootLoaderThatDoesNotKnowTheRunningKernelIsNotBelieved(t *testing.T) {
	root := t.TempDir()
	put(t, root, "boot/grub/grub.cfg", grubConfig("0"))
	if apt, err := host.Root(root).Apt("6.6.0-provider"); err != nil || apt.Loader != nil {
		t.Errorf("got %+v, %v", apt.Loader, err)
	}
}
