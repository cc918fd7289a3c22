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

// maxFileBytes keeps a wrong file from using up the memory. The right one is under 1 KiB.
const maxFileBytes = 256 << 10

// readLimit ends the wait for a pipe or a terminal that nobody writes to.
var readLimit = 5 * time.Second

// readText reads a small file, or a pipe such as a shell's <(...).
func readText(path string) (string, error) {
	type result struct {
		content []byte
		err     error
	}
	done := make(chan result, 1)
	go func() { // Opening a pipe cannot be interrupted, so after the limit this lasts until the program exits.
		content, err := readStart(path)
		done <- result{content, err}
	}()
	const remedy = "name the YAML file that holds the settings"
	select {
	case <-time.After(readLimit):
		return "", fmt.Errorf("it has not ended after %s, as with a pipe that nothing writes to; %s", readLimit, remedy)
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

func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
}
