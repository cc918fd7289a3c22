package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

const (
	recordPath   = "/var/lib/rota/masked.json"
	recordFormat = 1
)

// ErrRecord marks a failure to read or write the record of what Rota masked.
var ErrRecord = errors.New("the host's " + recordPath)

// Masked lists the units that Rota masked, as opposed to those that an admin did.
type Masked []protocol.Unit

// Has reports whether the unit is listed.
func (m Masked) Has(unit protocol.Unit) bool { return slices.Contains(m, unit) }

type recordFile struct {
	Format int    `json:"format"`
	Units  Masked `json:"units"`
}

// Masked reads the host's record of the units that Rota masked. A missing record is an empty one.
func (r Root) Masked() (Masked, error) {
	content, err := r.read(recordPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var file recordFile
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &file)
	}
	switch {
	case file.Format > recordFormat:
		return nil, fmt.Errorf("%w has format %d; upgrade the agent", ErrRecord, file.Format)
	case err != nil:
		return nil, fmt.Errorf("%w cannot be read (%w); repair or remove the file", ErrRecord, err)
	case file.Format != recordFormat:
		return nil, fmt.Errorf(`%w lacks "format":%d; repair or remove the file`, ErrRecord, recordFormat)
	}
	return file.Units, nil
}

// record adds a unit to the record, or removes it. It never overwrites a record that it cannot
// read.
func (r Root) record(unit protocol.Unit, masked bool) error {
	before, err := r.Masked()
	if err != nil || before.Has(unit) == masked {
		return err
	}
	units := slices.DeleteFunc(append(Masked{}, before...), func(other protocol.Unit) bool { return other == unit })
	if masked {
		units = append(units, unit)
	}
	if err := r.writeRecord(recordFile{Format: recordFormat, Units: units}); err != nil {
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
