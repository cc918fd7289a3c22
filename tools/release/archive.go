package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"
)

const (
	regular    fs.FileMode = 0o644
	executable fs.FileMode = 0o755

	// earliestInZip is the start of 1980 in Unix seconds. A zip file cannot store an earlier time.
	earliestInZip = 315532800
)

// A file is a release file, or a member of an archive. It takes no owner, mode or
// time from the disk, so that archives are reproducible.
type file struct {
	name    string // in a tar archive, a trailing slash makes it a directory
	mode    fs.FileMode
	content []byte
}

func (f file) sha256() string { return fmt.Sprintf("%x", sha256.Sum256(f.content)) }

func writeTar(out io.Writer, files []file, modified time.Time) error {
	archive := tar.NewWriter(out)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func packTarGz(name string, files []file, modified time.Time) (file, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	err := errors.Join(writeTar(compressed, files, modified), compressed.Close())
	return file{name, regular, packed.Bytes()}, err
}

func packZip(name string, files []file, modified time.Time) (file, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		member, err := archive.CreateHeader(header)
		if err != nil {
			return file{}, err
		}
		if _, err := member.Write(f.content); err != nil {
			return file{}, err
		}
	}
	err := archive.Close()
	return file{name, regular, packed.Bytes()}, err
}
