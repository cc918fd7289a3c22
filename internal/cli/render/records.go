package render

// This file writes the history's turns and actions as JSON or YAML, exactly as Encode would. A full history has
// 700,000 values, for which the YAML library needs seconds and gigabytes.

import (
	"bufio"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// A listSyntax is the text around the records of a list, and around their fields.
type listSyntax struct {
	keyIndent, quote         string
	open, close              string
	firstField, nextField    string
	endRecord, betweenRecord string
}

var listSyntaxes = map[Format]listSyntax{
	JSON: {keyIndent: "  ", quote: `"`, open: " [", close: "\n  ]", firstField: "\n    {\n      ", nextField: ",\n      ", endRecord: "\n    }", betweenRecord: ","},
	YAML: {firstField: "\n  - ", nextField: "\n    "},
}

func (s listSyntax) key(name string) string { return s.quote + name + s.quote + ":" }

// A recordWriter copies a document whose lists of records are empty, and fills them in on the way.
type recordWriter struct {
	listSyntax
	format Format
	out    *bufio.Writer
	// frame is what is left of that document.
	frame string
	// encoded holds what the library made of each text that needs it.
	encoded map[string]string
	err     error
}

func (d HistoryDocument) encode(w io.Writer, f Format) error {
	var frame strings.Builder
	hollow := d
	hollow.Turns, hollow.Actions = d.Turns[:0], d.Actions[:0]
	if err := Encode(&frame, f, hollow); err != nil {
		return err
	}
	r := &recordWriter{listSyntax: listSyntaxes[f], format: f, out: bufio.NewWriterSize(w, 64<<10), frame: frame.String(), encoded: map[string]string{}}
	writeRecords(r, "turns", d.Turns)
	writeRecords(r, "actions", d.Actions)
	if r.write(r.frame); r.err != nil {
		return r.err
	}
	return r.out.Flush()
}

// write leaves it to Flush to report a failure.
func (r *recordWriter) write(text string) { _, _ = r.out.WriteString(text) }

// writeRecords takes records whose fields are all text, booleans or times.
func writeRecords[Record protocol.TurnRecord | protocol.ActionRecord](r *recordWriter, name string, records []Record) {
	if len(records) == 0 {
		return
	}
	var keys []string
	var optional []bool
	for field := range reflect.TypeFor[Record]().Fields() {
		key, _, omitted := strings.Cut(field.Tag.Get("json"), ",omit")
		keys, optional = append(keys, r.key(key)+" "), append(optional, omitted)
	}
	// No text holds a line break, so only the list's own key can start a line in this way.
	key := r.keyIndent + r.key(name)
	at := strings.Index("\n"+r.frame, "\n"+key+" []")
	r.write(r.frame[:at] + key + r.open)
	r.frame = r.frame[at+len(key+" []"):]
	for i := range records {
		if i > 0 {
			r.write(r.betweenRecord)
		}
		record, lead := reflect.ValueOf(&records[i]).Elem(), r.firstField
		for f, key := range keys {
			if r.field(lead, key, record.Field(f), optional[f]) {
				lead = r.nextField
			}
		}
		r.write(r.endRecord)
	}
	r.write(r.close)
}

// field reports whether it wrote the field. An optional one is left out if it is zero.
func (r *recordWriter) field(lead, key string, value reflect.Value, optional bool) bool {
	t, isTime := reflect.TypeAssert[time.Time](value)
	if optional && (isTime && t.IsZero() || value.IsZero()) {
		return false
	}
	r.write(lead)
	r.write(key)
	switch {
	case isTime:
		_, _ = r.out.Write(append(t.AppendFormat(append(r.out.AvailableBuffer(), '"'), time.RFC3339Nano), '"'))
	case value.Kind() == reflect.Bool:
		r.write(strconv.FormatBool(value.Bool()))
	case isSimple(value.String()):
		r.write(r.quote)
		r.write(value.String())
		r.write(r.quote)
	default:
		r.write(r.encodeText(value.String()))
	}
	return true
}

// isSimple recognises most text that needs no escape in JSON, and no quotes in YAML.
func isSimple(text string) bool {
	for i := range len(text) {
		c := text[i]
		if letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'; !letter && (i == 0 || (c < '0' || c > '9') && strings.IndexByte(" ,-./@_", c) < 0) {
			return false
		}
	}
	return len(text) > len("false") && text[len(text)-1] != ' '
}

func (r *recordWriter) encodeText(text string) string {
	encoded, known := r.encoded[text]
	if !known && r.err == nil {
		var out strings.Builder
		r.err = Encode(&out, r.format, text)
		encoded = strings.TrimSuffix(out.String(), "\n")
		r.encoded[text] = encoded
	}
	return encoded
}
