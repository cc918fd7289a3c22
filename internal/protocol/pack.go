package protocol

// The values that are kept in ConfigMaps are packed with gzip.

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
)

// maxValues limits the memory needed to decode a packed value. The limit in bytes does not, because
// the three bytes "{}," decode to a whole NodeStatus. A real node has about 15 values.
const maxValues = 500_000

func pack(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a Buffer cannot fail
	_ = w.Close()
	return packed.Bytes()
}

func unpack(packed []byte, limit limits) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("unpacking: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(limit.bytes)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("unpacking: %w", err)
	case len(data) > limit.bytes:
		return nil, fmt.Errorf("unpacks to over the limit of %d bytes", limit.bytes)
	case countValues(data) > maxValues:
		return nil, fmt.Errorf("holds over the limit of %d values", maxValues)
	}
	return data, nil
}

// countValues counts JSON's commas, less those in strings.
func countValues(data []byte) (count int) {
	for i, quoted := 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			count++
		}
	}
	return count
}
