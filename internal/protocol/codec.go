package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// format is the version of every stored value. Adding a field keeps it, since
// readers skip fields that they do not know; changing a meaning raises it.
const format = 1

// maxToken bounds ids, versions and other single words from a node.
const maxToken = 128

// ErrNewerFormat marks a value written by a later release. Nobody overwrites it.
var ErrNewerFormat = errors.New("written by a newer release of Rota")

// header leads every stored value.
type header struct {
	Format int `json:"format"`
}

var ownHead = fmt.Appendf(nil, `{"format":%d,`, format)

// decode reads the format first, since a newer one may give a field another type.
func decode[T any](data []byte, limit int) (T, error) {
	var value, none T
	if len(data) > limit {
		return none, fmt.Errorf("%d bytes long, over the limit of %d", len(data), limit)
	}
	head := header{format}
	if !bytes.HasPrefix(data, ownHead) { // which spares our own values a second parse
		head = header{}
		if err := json.Unmarshal(data, &head); err != nil {
			return none, notJSON(err)
		}
	}
	switch {
	case head.Format > format:
		return none, fmt.Errorf("format %d, %w", head.Format, ErrNewerFormat)
	case head.Format < 1:
		return none, errors.New("no format version")
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return none, notJSON(err)
	}
	return value, nil
}

// notJSON cleans the error, which can quote the input.
func notJSON(err error) error {
	return fmt.Errorf("not the expected JSON: %s", Clean(err.Error()))
}

// encode puts the format ahead of the fields of a struct.
func encode[T any](value T) string {
	fields, err := json.Marshal(value)
	if err != nil {
		panic(err) // only a type that JSON cannot hold, which any test shows
	}
	head := fmt.Sprintf(`{"format":%d`, format)
	if len(fields) > len("{}") {
		head += ","
	}
	return head + string(fields[1:])
}
