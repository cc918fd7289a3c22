package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

const (
	recordPath   = "/var/lib/rota/masked.json"
	recordFormat = 1
)

// ErrRecord marks a failure to read or write the record of what Rota has changed on the host.
var ErrRecord = errors.New("the host's " + recordPath)

// Masked lists the units that Rota masked, as opposed to those that an admin did.
type Masked []protocol.Unit

// Has reports whether the unit is listed.
func (m Masked) Has(unit protocol.Unit) bool { return slices.Contains(m, unit) }

// Changes are what Rota has changed on the host besides its masks.
type Changes struct {
	// DropIns lists the units that have Rota's drop-in.
	DropIns []protocol.Unit `json:"dropIns,omitempty"`
	// Unlocked is the ostree deployment that Rota has unlocked for a reboot.
	Unlocked Unlocked `json:"unlocked,omitzero"`
	// Unstaged is the update that Rota has taken out of the next boot.
	Unstaged Unstaged `json:"unstaged,omitzero"`
}

// During gives the changes that still mean something in a boot.
func (c Changes) During(boot protocol.BootID) Changes {
	if c.Unlocked.BootID != boot {
		c.Unlocked = Unlocked{}
	}
	if c.Unstaged.BootID != boot {
		c.Unstaged = Unstaged{}
	}
	return c
}

// Unlocked records an unlocked deployment. It means nothing in a later boot.
type Unlocked struct {
	BootID     protocol.BootID `json:"bootID"`
	Deployment DeploymentID    `json:"deployment"`
}

// Unstaged records an unstaged update. It means nothing in a later boot, in which the updater starts afresh.
type Unstaged struct {
	BootID  protocol.BootID  `json:"bootID"`
	Version protocol.Version `json:"version"`
	At      time.Time        `json:"at"`
}

// Record is all that Rota has changed on the host. Each change enters it before it is made,
// and leaves it after it is undone, so a crash at any point leaves the host restorable.
type Record struct {
	Masked Masked
	Changes
}

type recordFile struct {
	Format int    `json:"format"`
	Units  Masked `json:"units"`
	Changes
}

// Record reads the host's record. A missing record is an empty one.
func (r Root) Record() (Record, error) {
	content, err := r.read(recordPath)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, nil
	}
	var file recordFile
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &file)
	}
	switch {
	case file.Format > recordFormat:
		return Record{}, fmt.Errorf("%w has format %d; upgrade the agent", ErrRecord, file.Format)
	case err != nil:
		return Record{}, fmt.Errorf("%w cannot be read (%w); repair or remove the file", ErrRecord, err)
	case file.Format != recordFormat:
		return Record{}, fmt.Errorf(`%w lacks "format":%d; repair or remove the file`, ErrRecord, recordFormat)
	}
	return Record{file.Units, file.Changes}, nil
}

// Masked reads the units that the record lists as masked.
func (r Root) Masked() (Masked, error) {
	record, err := r.Record()
	return record.Masked, err
}

// record adds a unit to the record's masks, or removes it.
func (r Root) record(unit protocol.Unit, masked bool) error {
	return r.editRecord(func(record *Record) { record.Masked = withUnit(record.Masked, unit, masked) })
}

// ForgetUnstaged removes the unstaged update from the record, once its updater is free to fetch it again.
func (r Root) ForgetUnstaged() error {
	return r.editRecord(func(record *Record) { record.Unstaged = Unstaged{} })
}

// ForgetEarlierBoots removes the entries that mean nothing in this boot.
func (r Root) ForgetEarlierBoots(boot protocol.BootID) error {
	return r.editRecord(func(record *Record) { record.Changes = record.During(boot) })
}

// withUnit returns a list that has the unit, or one that lacks it. It does not change the list that it is given.
func withUnit(units []protocol.Unit, unit protocol.Unit, listed bool) []protocol.Unit {
	switch {
	case slices.Contains(units, unit) == listed:
		return units
	case listed:
		return append(slices.Clip(units), unit)
	}
	return slices.DeleteFunc(slices.Clone(units), func(other protocol.Unit) bool { return other == unit })
}

// editRecord writes the record if the edit changes it. It never overwrites a record that it cannot read.
func (r Root) editRecord(edit func(*Record)) error {
	before, err := r.Record()
	after := before
	if edit(&after); err != nil || reflect.DeepEqual(before, after) {
		return err
	}
	units := append(Masked{}, after.Masked...) // an empty list is written as [], and not as null
	if err := r.writeRecord(recordFile{Format: recordFormat, Units: units, Changes: after.Changes}); err != nil {
		// Drop the temporary file's random name from the error, or a lasting fault would change the
		// report on every try.
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return fmt.Errorf("%w cannot be written (%w); make sure that its directory is mounted into the agent, and is writable", ErrRecord, err)
	}
	return nil
}

func (r Root) writeRecord(file recordFile) error {
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	path, err := r.resolve(recordPath)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, append(content, '\n'), 0o644, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	// Sync both directories, so that the record is on disk before the mask is.
	return errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// In a pod, the parent directory is part of the image, whose file system may not support sync.
	if err := dir.Sync(); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EROFS) {
		return err
	}
	return nil
}
