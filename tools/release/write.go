package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const checksumsFile = "checksums.txt"

func (r release) write(files ...file) error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(r.dir, f.name)
		if err := os.WriteFile(path, f.content, f.mode); err != nil {
			return err
		}
		fmt.Fprintln(r.progress, "Wrote", path)
	}
	return nil
}

// replaceRelease removes the previous release, and writes the files and their checksums in the format of sha256sum.
func (r release) replaceRelease(files []file) error {
	if err := r.removeRelease(); err != nil {
		return err
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	var checksums []byte
	for _, f := range files {
		checksums = fmt.Appendf(checksums, "%s  %s\n", f.sha256(), f.name)
	}
	return r.write(append(files, file{checksumsFile, regular, checksums})...)
}

// removeRelease removes the files that the previous checksums.txt lists, so that dist/rota-*.tgz matches only one chart.
func (r release) removeRelease() error {
	checksums, err := os.ReadFile(filepath.Join(r.dir, checksumsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for line := range strings.Lines(string(checksums)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		// Remove only Rota's files, because DIST may hold another project's checksums.txt.
		if name != filepath.Base(name) || !strings.Contains(name, "rota") {
			continue
		}
		if err := os.Remove(filepath.Join(r.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
