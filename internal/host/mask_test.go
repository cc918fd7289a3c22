package host_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

const record = "var/lib/rota/masked.json"

func wantRecord(t *testing.T, root host.Root, want ...protocol.Unit) {
	t.Helper()
	if got, err := root.Masked(); err != nil || !slices.Equal(got, want) {
		t.Errorf("the record has %v, %v, want %v", got, err, want)
	}
}

func TestAMaskOutlastsABootAndCanBeUndone(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	root := host.Root(machine.Root())
	assert.NoError(t, host.Mask(t.Context(), root, bus, protocol.Locksmithd))
	if got, _ := os.ReadFile(filepath.Join(machine.Root(), record)); string(got) != `{"format":1,"units":["locksmithd.service"]}`+"\n" {
		t.Errorf("the record is %s", got)
	}
	assert.NoError(t, machine.Boot())
	wantState(t, bus, protocol.UnitMasked)

	assert.NoError(t, host.Unmask(t.Context(), root, bus, protocol.Locksmithd, true))
	wantState(t, bus, protocol.UnitRunning)
	wantRecord(t, root)
}

func TestAnAdminsMaskIsNeitherClaimedNorUndone(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	root := host.Root(machine.Root())
	assert.NoError(t, machine.MaskUnit(standin.Locksmithd))
	assert.NoError(t, host.Mask(t.Context(), root, bus, protocol.Locksmithd))
	wantRecord(t, root)
	assert.NoError(t, host.Unmask(t.Context(), root, bus, protocol.Locksmithd, true))
	wantState(t, bus, protocol.UnitMasked)
}

func TestTheRecordComesBeforeTheMask(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	root := host.Root(machine.Root())
	machine.SetFaults(standin.Faults{MaskRefused: true})
	wantError(t, host.Mask(t.Context(), root, bus, protocol.Locksmithd), "Access denied")
	wantRecord(t, root, protocol.Locksmithd)
	wantState(t, bus, protocol.UnitStopped)

	assert.NoError(t, host.Unmask(t.Context(), root, bus, protocol.Locksmithd, true))
	wantState(t, bus, protocol.UnitRunning)
}

func TestAFirstBootRecordOfAnAbsentUnitIsCleared(t *testing.T) {
	machine, bus := start(t, standin.Config{NoLocksmithd: true})
	root := host.Root(machine.Root())
	put(t, machine.Root(), record, "\ufeff{\"format\": 1,\r\n \"units\": [\"locksmithd.service\", \"other.service\"]}")
	assert.NoError(t, host.Unmask(t.Context(), root, bus, protocol.Locksmithd, true))
	wantRecord(t, root, "other.service")
}

func TestWithoutAUsableRecordLocksmithdIsOnlyStopped(t *testing.T) {
	for _, test := range []struct{ path, content, want string }{
		{record, `{"format":2,"units":{}}`, "upgrade the agent"},
		{record, `{"format":1,"un`, "cannot be read"},
		{record, `{"units":[]}`, `lacks "format":1`},
		{"var/lib/rota", "a file", "not a directory"},
	} {
		t.Run(test.want, func(t *testing.T) {
			machine, bus := start(t, standin.Config{})
			path := put(t, machine.Root(), test.path, test.content)
			for _, unit := range []protocol.Unit{protocol.Locksmithd, protocol.UpdateEngine} {
				err := host.Mask(t.Context(), host.Root(machine.Root()), bus, unit)
				wantError(t, err, test.want)
				if !errors.Is(err, host.ErrRecord) {
					t.Errorf("%v is not ErrRecord", err)
				}
			}
			wantState(t, bus, protocol.UnitStopped)
			if got, _ := os.ReadFile(path); string(got) != test.content || !machine.Unit(standin.UpdateEngine).Active {
				t.Errorf("the file now holds %q, and update-engine is %+v", got, machine.Unit(standin.UpdateEngine))
			}
		})
	}
}
