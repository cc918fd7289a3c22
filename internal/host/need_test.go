package host_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

func TestSentinel(t *testing.T) {
	root := t.TempDir()
	put(t, root, "run/reboot-required", "")
	put(t, root, "opt/flags/other", "")
	put(t, root, "proc/sys/kernel/random/boot_id", "b1")
	for path, want := range map[string]string{
		"/var/run/reboot-required": "true",
		` "/run//reboot-required"`: "true", //nolint:gocritic // the stray space is the point
		"/run/comes/later":         "false",
		"/opt/flags/reboot":        "false",
		"":                         "false",
		"/srv/flags/reboot":        "cannot see the host's /srv/flags",
		"/opt/flags/other/reboot":  "not a directory",
		"reboot-required":          "absolute path",
		"/run/":                    "absolute path",
	} {
		sentinel, err := host.ParseSentinel(path)
		var exists bool
		if err == nil {
			exists, err = host.Root(root).Exists(sentinel)
		}
		if err != nil || fmt.Sprint(exists) != want {
			wantError(t, err, want)
		}
	}
}

func TestADirectoryThatOnlyHoldsMountsIsNotTheHosts(t *testing.T) {
	root := t.TempDir()
	put(t, root, "etc/os-release", "")
	put(t, root, "run/dbus/system_bus_socket", "")
	assert.NoError(t, os.Symlink("/proc", filepath.Join(root, "proc"))) // another file system, as a mount would be
	for _, sentinel := range []host.Sentinel{"/etc/reboot-required", host.DefaultSentinel, "/run/comes/later"} {
		_, err := host.Root(root).Exists(sentinel)
		wantError(t, err, "not mounted")
	}
}

func TestParseCommand(t *testing.T) {
	got, err := host.ParseCommand(`  test -e "/run/a b" '$HOME;' $HOME` + "\n")
	if want := (host.Command{"test", "-e", "/run/a b", "$HOME;", "$HOME"}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	for _, line := range []string{"! needs-restarting -r", "a | b", "a && b", "a > b", "LC_ALL=C a", "a 'open"} {
		_, err := host.ParseCommand(line)
		wantError(t, err, "sh -c")
	}
}

func TestACommandStillInItsQuotes(t *testing.T) {
	for line, want := range map[string]host.Command{
		`""`: nil, `"/opt/check"`: {"/opt/check"}, `/opt/my\ check`: {"/opt/my check"}, `"/opt/my check" "-r"`: {"/opt/my check", "-r"},
	} {
		if got, err := host.ParseCommand(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v, want %q", line, got, err, want)
		}
	}
	for _, line := range []string{`"needs-restarting -r"`, ` "sh -c 'exit 1'"` + "\n"} {
		_, err := host.ParseCommand(line)
		wantError(t, err, "remove them")
	}
}

func check(t *testing.T, bus host.Bus, line, want string) {
	t.Helper()
	command, err := host.ParseCommand(line)
	assert.NoError(t, err)
	if needed, err := bus.Check(t.Context(), command); err != nil || fmt.Sprint(needed) != want {
		wantError(t, err, want)
	}
}

func TestCheckHasThreeResults(t *testing.T) {
	_, bus := start(t, standin.Config{})
	check(t, bus, "true", "true")
	check(t, bus, "false", "false")
	check(t, bus, "sh -c 'exit 3'", "status 3")
	check(t, bus, "sh -c 'kill $$'", "did not exit by itself")
	check(t, bus, "rota-no-such-program", "is missing")
	check(t, bus, "/opt/rota-no-such-program", "is missing")
}

func TestACheckEndsWhenTheBusGoesAway(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	pipe := filepath.Join(t.TempDir(), "running")
	assert.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := bus.Check(ctx, host.Command{"cat", pipe})
		ended <- err
	}()
	running, err := os.OpenFile(pipe, os.O_WRONLY, 0) // this returns once cat has opened the other end
	assert.NoError(t, err)
	defer running.Close()

	machine.StopBus()

	if err := <-ended; err == nil || ctx.Err() != nil {
		t.Errorf("got %v, want an error before the deadline", err)
	}
}

func TestABareNameIsLookedUpOnTheHost(t *testing.T) {
	_, bus := start(t, standin.Config{})
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for _, name := range []string{"check", "my check", "-i", "a$$b", "exit"} {
		wantMissing := func() {
			t.Helper()
			_, err := bus.Check(t.Context(), host.Command{name})
			wantError(t, err, "is missing")
			wantError(t, err, strconv.Quote(name))
		}
		wantMissing()
		path := put(t, bin, name, `#!/bin/sh`+"\n"+`test "$*" = '-u A=$HOME $$'`)
		for arg, want := range map[string]bool{"$$": true, "$": false} {
			if got, err := bus.Check(t.Context(), host.Command{name, "-u", "A=$HOME", arg}); err != nil || got != want {
				t.Errorf("%s with %s: got %t, %v, want %t", name, arg, got, err, want)
			}
		}
		assert.NoError(t, os.Chmod(path, 0o644))
		wantMissing()
	}
}

// Given one of these names, env would run no program and exit with 0, which means "needed".
func TestANameThatEnvWouldMisreadIsLeftToSystemd(t *testing.T) {
	_, bus := start(t, standin.Config{})
	for _, name := range []string{"-", "a=b"} {
		_, err := bus.Check(t.Context(), host.Command{name})
		wantError(t, err, "Path "+name+" is not absolute")
	}
}

func TestTheDocumentedCheckCommands(t *testing.T) {
	page, err := os.ReadFile("../../docs/updates.md")
	assert.NoError(t, err)
	lines := regexp.MustCompile(`(?m)^sh -c .*`).FindAllString(string(page), -1)
	if len(lines) != 2 {
		t.Fatalf("want a line for RHEL and one for SUSE, got %q", lines)
	}
	_, bus := start(t, standin.Config{})
	bin := t.TempDir()
	assert.NoError(t, os.Symlink("/bin/sh", filepath.Join(bin, "sh")))
	t.Setenv("PATH", bin)
	const failed = "exited with status 2"
	check(t, bus, lines[0], failed)
	check(t, bus, lines[1], failed)
	for script, want := range map[string]string{"exit 0": "false", "echo 'Reboot is required to go on.'; exit 1": "true", "echo No such command; exit 1": failed} {
		put(t, bin, "needs-restarting", "#!/bin/sh\n"+script)
		check(t, bus, lines[0], want)
	}
	for script, want := range map[string]string{"exit 0": "false", "exit 102": "true", "exit 1": failed} {
		put(t, bin, "zypper", "#!/bin/sh\n"+script)
		check(t, bus, lines[1], want)
	}
}

func TestAptReboots(t *testing.T) {
	const on, off = `Unattended-Upgrade::Automatic-Reboot "true";` + "\n", `Unattended-Upgrade::Automatic-Reboot "false";`
	for _, test := range []struct {
		name, content, later, laterContent string
		want                               bool
	}{
		{name: "plain", content: on, want: true},
		{name: "comments", content: "//" + on + "# " + on + "/* a\n" + on + "*/"},
		{name: "another option", content: `Unattended-Upgrade::Automatic-Reboot-WithUsers "true";`},
		{name: "nested", content: "unattended-upgrade {\r\n Origins { \"http://a#b\"; };\r\n Automatic-Reboot\t\"Yes\"; // sure\r\n};", want: true},
		{name: "no quotes", content: "Unattended-Upgrade::Automatic-Reboot 1;", want: true},
		{name: "cleared", content: on + "#clear Unattended-Upgrade;"},
		{name: "overridden", content: on, later: "apt.conf.d/99local", laterContent: off},
		{name: "overridden by the main file", content: on, later: "apt.conf", laterContent: off},
		{name: "a backup is skipped", content: on, later: "apt.conf.d/99local.dpkg-old", laterContent: off, want: true},
		{name: "never run", content: on, later: "apt.conf.d/20auto-upgrades", laterContent: `APT::Periodic::Unattended-Upgrade "0";`},
	} {
		root := t.TempDir()
		put(t, root, "etc/apt/apt.conf.d/50unattended-upgrades", test.content)
		if test.later != "" {
			put(t, root, "etc/apt/"+test.later, test.laterContent)
		}
		if got := host.Root(root).AptReboots(); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}
