package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// format is the version of every stored value. Adding a field keeps it, since
// readers skip fields that they do not know; changing a meaning raises it.
const format = 1

// maxToken bounds ids, versions and other single words from a node.
const maxToken = 128

// ErrNewerFormat marks a value written by a later release. Nobody overwrites it.
var ErrNewerFormat = errors.New("written by a newer release of Rota")

// header is the first field of every stored value.
type header struct {
	Format int `json:"format"`
}

// limits are what a stored value must keep within.
type limits struct {
	bytes    int
	lastYear int
}

// Go cannot encode a year after 9999 as JSON. The status contains times from the other values with
// a duration added, so their last year is lower by more than the longest duration.
var (
	reportLimits     = limits{bytes: 16 << 10, lastYear: 9000}
	annotationLimits = limits{bytes: 256 << 10, lastYear: 9000} // all that an object's annotations may hold
	statusLimits     = limits{bytes: 64 << 20, lastYear: 9999}  // unpacked; 5,000 nodes take about 2 MiB
)

const firstYear = 1900

var currentHeader = fmt.Appendf(nil, `{"format":%d,`, format)

// decode parses a stored value within its limits. It reads the format number first, because a newer
// format may give a field another type.
func decode[T any](data []byte, limit limits) (T, error) {
	var value, none T
	if len(data) > limit.bytes {
		return none, fmt.Errorf("%d bytes long, over the limit of %d", len(data), limit.bytes)
	}
	head := header{format}
	if !bytes.HasPrefix(data, currentHeader) { // a value with the current header needs no separate parse of it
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
	if err := limit.checkTimes(reflect.ValueOf(value)); err != nil {
		return none, err
	}
	return value, nil
}

// checkTimes checks that every time in a value can be encoded again. The JSON decoder accepts times
// that the encoder refuses, such as one with the offset +24:00.
func (l limits) checkTimes(value reflect.Value) error {
	switch value.Kind() {
	case reflect.Struct:
		if t, ok := reflect.TypeAssert[time.Time](value); ok {
			return l.checkTime(t)
		}
		for i := range value.NumField() { //nolint:modernize // Fields allocates for each field, which slows a full history down.
			if err := l.checkTimes(value.Field(i)); err != nil {
				return err
			}
		}
	case reflect.Slice, reflect.Map:
		for _, entry := range value.Seq2() {
			if err := l.checkTimes(entry); err != nil {
				return err
			}
		}
	case reflect.Pointer:
		return l.checkTimes(value.Elem())
	default:
	}
	return nil
}

func (l limits) checkTime(t time.Time) error {
	if _, err := t.MarshalJSON(); err != nil {
		return fmt.Errorf("a time with the offset %s", t.Format("-07:00"))
	}
	if year := t.UTC().Year(); !t.IsZero() && (year < firstYear || year > l.lastYear) {
		return fmt.Errorf("a time in the year %d", year)
	}
	return nil
}

// notJSON wraps a decoding error. It cleans the error's text, which can quote the input.
func notJSON(err error) error {
	return fmt.Errorf("not the expected JSON: %s", Clean(err.Error()))
}

// encode puts the format ahead of the fields of a struct.
func encode[T any](value T) string {
	fields, err := json.Marshal(value)
	if err != nil {
		panic(err) // unreachable: decode refuses any time that cannot be encoded
	}
	head := fmt.Sprintf(`{"format":%d`, format)
	if len(fields) > len("{}") {
		head += ","
	}
	return head + string(fields[1:])
}
