package standin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

// output runs a script as a transient unit, and returns its words and then its exit status.
func output(t *testing.T, h *standin.Host, script string) string {
	t.Helper()
	_, err := host.Bus(h.BusAddress()).Check(t.Context(), host.Command{"sh", "-c", "{ " + script + "; echo $?; } >out 2>/dev/null"})
	assert.NoError(t, err)
	out, err := os.ReadFile(filepath.Join(h.Root(), "out"))
	assert.NoError(t, err)
	return strings.Join(strings.Fields(string(out)), " ")
}

func TestCgptAndRootdevAnswerFromThePartitionTable(t *testing.T) {
	const flags = `rootdev -s /usr; for n in 3 4; do for f in P T S; do cgpt show -$f /dev/standin$n; done; done`
	h := start(t, standin.Config{NoLocksmithd: true, DelayedMark: true})
	assert.Equal(t, "as installed", output(t, h, flags), "/dev/standin3 1 0 1 0 0 0 0")
	assert.NoError(t, h.Stage("2.0.0"))
	assert.Equal(t, "staged", output(t, h, flags), "/dev/standin3 1 0 1 2 1 0 0")
	assert.NoError(t, h.Boot())
	assert.Equal(t, "booted", output(t, h, flags), "/dev/standin4 1 0 1 2 0 0 0")
	assert.NoError(t, h.PassMarkDelay())
	assert.Equal(t, "marked", output(t, h, `cgpt show -S "$(rootdev -s /usr)"`), "1 0")
	assert.Equal(t, "by number", output(t, h, `cgpt show -i 4 -P "$(rootdev -s -d /usr)"`), "2 0")

	for _, refused := range []string{"cgpt show -S /dev/standin5", "cgpt show /dev/standin3", "cgpt next", "rootdev /"} {
		assert.Equal(t, refused, output(t, h, refused), "1")
	}
}

func TestAUnitNeverRunsTheToolsOfTheMachineUnderTheTest(t *testing.T) {
	// These play the machine's own programs, and leave a file if they are run.
	bin := t.TempDir()
	for _, name := range []string{"cgpt", "rootdev", "neighbour"} {
		assert.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n: >ran-"+name+"\n"), 0o755))
	}
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))

	for name, test := range map[string]struct {
		config standin.Config
		found  bool
	}{
		"Flatcar":       {standin.Config{}, true},
		"without tools": {standin.Config{NoPartitionTools: true}, false},
		"Debian":        {standin.Config{OSRelease: standin.Debian}, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, test.config)
			bus := host.Bus(h.BusAddress())
			for _, tool := range []string{"cgpt", "rootdev"} {
				assert.Equal(t, tool+" is on the PATH", output(t, h, "command -v "+tool+" >/dev/null") == "0", test.found)
				assert.Equal(t, tool+" is missing for a script", output(t, h, tool) == "127", !test.found)
				for _, program := range []string{tool, filepath.Join(bin, tool)} {
					_, err := bus.Check(t.Context(), host.Command{program})
					assert.Equal(t, program+" runs as the unit's own program", err == nil, test.found)
				}
				_, err := bus.Check(t.Context(), host.Command{"sh", "-c", filepath.Join(bin, tool)})
				assert.Equal(t, "a script with the path of "+tool+" fails", err != nil, true)
				assert.Equal(t, "the machine's "+tool+" ran", exists(h, "ran-"+tool), false)
			}
			assert.Equal(t, "status of another program from the same directory", output(t, h, "neighbour"), "0")
		})
	}
}
