package program

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes limits the memory used if --config names the wrong file. A real config file is under 1 KiB.
const maxFileBytes = 256 << 10

// readTimeout limits the wait for a pipe or a terminal that nothing writes to. Tests shorten it.
var readTimeout = 5 * time.Second

// readText reads a small file, or a pipe such as a shell's <(...).
func readText(path string) (string, error) {
	type result struct {
		content []byte
		err     error
	}
	done := make(chan result, 1)
	// Opening a pipe cannot be interrupted, so after a timeout this goroutine stays until the program exits.
	go func() {
		content, err := readLimited(path)
		done <- result{content, err}
	}()
	const remedy = "name the YAML file that holds the settings"
	select {
	case <-time.After(readTimeout):
		return "", fmt.Errorf("reading it timed out after %s, so it may be a pipe that nothing writes to; %s", readTimeout, remedy)
	case read := <-done:
		if pathErr, ok := errors.AsType[*fs.PathError](read.err); ok {
			return "", fmt.Errorf("it cannot be read (%w); %s", pathErr.Err, remedy)
		}
		if len(read.content) > maxFileBytes {
			return "", fmt.Errorf("it is over the limit of %d bytes; %s", maxFileBytes, remedy)
		}
		return string(read.content), read.err
	}
}

// readLimited reads at most one byte more than maxFileBytes. It drops a byte order mark, and
// converts UTF-16, which some Windows editors write, to UTF-8.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
}
