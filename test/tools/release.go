package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// downloadTimeout lets the largest program, about 90 MB, through a slow line.
const downloadTimeout = 15 * time.Minute

func (e entry) releaseProgram() string {
	return filepath.Join(e.cache, "release", string(e.tool)+"-"+e.version, string(e.tool))
}

func (e entry) expand(pattern string) string {
	return strings.NewReplacer(
		"{name}", string(e.tool), "{version}", e.version, "{os}", runtime.GOOS, "{arch}", runtime.GOARCH,
	).Replace(pattern)
}

func (e entry) download(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()

	url, checksumsURL := e.expand(e.release.url), e.expand(e.release.checksums)
	checksums, err := get(ctx, checksumsURL)
	if err != nil {
		return err
	}
	want, ok := publishedChecksum(string(checksums), path.Base(url))
	if !ok {
		return fmt.Errorf("%s has no checksum for %s", checksumsURL, path.Base(url))
	}
	content, err := get(ctx, url)
	if err != nil {
		return err
	}
	if got := sha256.Sum256(content); hex.EncodeToString(got[:]) != want {
		return fmt.Errorf("%s does not match its published checksum", url)
	}
	if e.release.member != "" {
		if content, err = extract(content, e.expand(e.release.member)); err != nil {
			return fmt.Errorf("unpacking %s: %w", url, err)
		}
	}

	program := e.releaseProgram()
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(program+".partial", content, 0o755); err != nil {
		return err
	}
	return os.Rename(program+".partial", program)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// publishedChecksum reads sha256sum's output, or a lone digest, which is how
// Kubernetes publishes them.
func publishedChecksum(checksums, file string) (digest string, ok bool) {
	if fields := strings.Fields(checksums); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == file {
			return fields[0], true
		}
	}
	return "", false
}

func extract(archive []byte, member string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", member, err)
		}
		if path.Clean(header.Name) == member {
			return io.ReadAll(files)
		}
	}
}
