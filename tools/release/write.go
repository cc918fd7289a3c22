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

// replaceRelease writes the files and their checksums, as sha256sum prints them.
func (r release) replaceRelease(files []file) error {
	if err := r.removeRelease(); err != nil {
		return err
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	var checksums []byte
	for _, f := range files {
		checksums = fmt.Appendf(checksums, "%s  %s\n", f.sha256(), f.name)
	}
	return r.write(append(files, file{checksumsFile, plain, checksums})...)
}

// removeRelease removes the files of the last run, so that dist/rota-*.tgz names one chart.
func (r release) removeRelease() error {
	checksums, err := os.ReadFile(filepath.Join(r.dir, checksumsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for line := range strings.Lines(string(checksums)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		// DIST may be a directory with someone else's checksums.txt.
		if name != filepath.Base(name) || !strings.Contains(name, "rota") {
			continue
		}
		if err := os.Remove(filepath.Join(r.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
