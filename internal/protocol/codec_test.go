package protocol_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/mutate"
)

// A codec reads JSON, and gives the value and what it is written as.
type codec func(text string) (value any, written string, err error)

func codecOf[T interface{ Encode() string }](decode func(string) (T, error)) codec {
	return func(text string) (any, string, error) {
		value, err := decode(text)
		return value, value.Encode(), err
	}
}

var codecs = map[string]codec{
	"report":   codecOf(protocol.DecodeReport),
	"turn":     codecOf(protocol.DecodeTurn),
	"slots":    codecOf(protocol.DecodeSlots),
	"roll":     codecOf(protocol.DecodeRoll),
	"surged":   codecOf(protocol.DecodeSurged),
	"waiting":  codecOf(protocol.DecodeWaiting),
	"notified": codecOf(protocol.DecodeNotified),
	"actions":  codecOf(protocol.DecodeActions),
	"history": func(text string) (any, string, error) {
		page, err := protocol.DecodeHistoryPage(pack(text, gzip.NoCompression))
		return page, unpack(page.Encode()), err
	},
	"status": func(text string) (any, string, error) {
		status, err := protocol.DecodeStatus(pack(text, gzip.NoCompression))
		if err != nil {
			return nil, "", err
		}
		return status, unpack(status.Encode()), nil
	},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pack(text string, level int) []byte {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, level))
	must(io.WriteString(w, text))
	must(0, w.Close())
	return packed.Bytes()
}

func unpack(packed []byte) string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed))))))
}

func fixture(name string) string {
	var compact bytes.Buffer
	must(0, json.Compact(&compact, must(os.ReadFile("testdata/format-1/"+name+".json"))))
	return compact.String()
}

// fixturesOf names the first fixture of a value, and those that were added for later fields.
func fixturesOf(name string) (names []string) {
	for _, path := range must(filepath.Glob("testdata/format-1/" + name + "*.json")) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".json"))
	}
	return names
}

func eachCodec(t *testing.T, test func(t *testing.T, read codec, stored string)) {
	for name, read := range codecs {
		for _, file := range fixturesOf(name) {
			t.Run(file, func(t *testing.T) { test(t, read, fixture(file)) })
		}
	}
}

func wantRefusal(t *testing.T, read codec, text, mention string) {
	t.Helper()
	if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("%.300s\ngot %v, want an error with %q", text, err, mention)
	}
}

func TestAStoredValueLosesNothing(t *testing.T) {
	eachCodec(t, func(t *testing.T, read codec, stored string) {
		newer := strings.Replace(stored, "{", `{"fromANewerRelease":{"at":["0000-01-01T00:00:00+24:00",null]},`, 1)
		for _, text := range []string{stored, newer} {
			if _, written, err := read(text); err != nil || written != stored {
				t.Errorf("%s\nwas written as\n%s\nerror: %v", text, written, err)
			}
		}
	})
}

func TestANewerFormatIsToldFromABrokenValue(t *testing.T) {
	eachCodec(t, func(t *testing.T, read codec, _ string) {
		if _, _, err := read(`{"bootID":1,"id":1,"slots":1,"started":1,"roll":1,"format":2}`); !errors.Is(err, protocol.ErrNewerFormat) {
			t.Errorf("got %v", err)
		}
		wantRefusal(t, read, `{}`, "no format version")
	})
}

func TestATimeThatCannotBeWrittenIsRefusedInEveryField(t *testing.T) {
	eachCodec(t, func(t *testing.T, read codec, stored string) {
		times := regexp.MustCompile(`2027-[^"]+`).FindAllStringIndex(stored, -1)
		if len(times) == 0 && !strings.HasSuffix(t.Name(), "/surged") { // which is the one value with no time
			t.Fatal("the fixture has no time")
		}
		for _, at := range times {
			for _, bad := range []string{"2027-01-01T00:00:00+24:00", "0001-01-02T00:00:00+24:00", "9999-12-31T23:59:59-23:00", "0000-01-01T00:00:00+01:00"} {
				wantRefusal(t, read, stored[:at[0]]+bad+stored[at[1]:], "a time ")
			}
		}
	})
}

func TestDeepNestingIsRefused(t *testing.T) {
	eachCodec(t, func(t *testing.T, read codec, _ string) {
		wantRefusal(t, read, `{"format":1,"x":`+strings.Repeat("[", 10_001), "max depth")
	})
}

func TestAValueMayFillItsLimitAndNoMore(t *testing.T) {
	for name, limit := range map[string]int{"report": 16 << 10, "turn": 256 << 10, "slots": 256 << 10, "roll": 256 << 10, "notified": 256 << 10} {
		full := fixture(name) + strings.Repeat(" ", limit-len(fixture(name)))
		if _, _, err := codecs[name](full); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		wantRefusal(t, codecs[name], full+" ", "over the limit")
	}
}

func TestAStatusBombIsRefused(t *testing.T) {
	for want, packed := range map[string][]byte{
		// gzip joins its members, so this is 1 GiB.
		"67108864 bytes": bytes.Repeat(pack(strings.Repeat(" ", 1<<20), gzip.BestSpeed), 1<<10),
		"500000 values":  pack(`{"format":1,"summary":"\\","nodes":[`+strings.Repeat("{},", 500_000)+`{}]}`, gzip.BestSpeed),
	} {
		if _, err := protocol.DecodeStatus(packed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want the limit of %s", err, want)
		}
	}
}

func TestTheStatusOfTheLargestClusterIsWithinTheLimits(t *testing.T) {
	status := must(protocol.DecodeStatus(pack(fixture("status"), gzip.BestSpeed)))
	status.Nodes[0].Message = `"` + strings.Repeat(",", 100) // text, not values
	for len(status.Nodes) < 5000 {
		status.Nodes = append(status.Nodes, status.Nodes[0])
	}
	if got, err := protocol.DecodeStatus(status.Encode()); err != nil || len(got.Nodes) != 5000 {
		t.Errorf("got %d nodes, %v", len(got.Nodes), err)
	}
}

func FuzzReport(f *testing.F)   { fuzzCodec(f, "report") }
func FuzzTurn(f *testing.F)     { fuzzCodec(f, "turn") }
func FuzzSlots(f *testing.F)    { fuzzCodec(f, "slots") }
func FuzzRoll(f *testing.F)     { fuzzCodec(f, "roll") }
func FuzzNotified(f *testing.F) { fuzzCodec(f, "notified") }
func FuzzStatus(f *testing.F)   { fuzzCodec(f, "status") }

func fuzzCodec(f *testing.F, name string) {
	for _, file := range fixturesOf(name) {
		mutate.Seed(f, fixture(file))
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, written, err := codecs[name](text)
		if err != nil {
			wantPlain(t, err.Error())
			return
		}
		again, _, err := codecs[name](written)
		if err != nil && len(written) > 16<<10 && strings.Contains(err.Error(), "over the limit") {
			return // JSON's escapes can grow a value past its limit
		}
		if err != nil || !cmp.Equal(value, again, cmpopts.EquateEmpty()) {
			t.Errorf("%s reads back otherwise: %v\n%s", written, err, cmp.Diff(value, again, cmpopts.EquateEmpty()))
		}
	})
}

func FuzzPackedStatus(f *testing.F) {
	mutate.Seed(f, string(pack(fixture("status"), gzip.BestSpeed)))
	f.Fuzz(func(t *testing.T, packed string) {
		if status, err := protocol.DecodeStatus([]byte(packed)); err != nil {
			wantPlain(t, err.Error())
		} else if _, err := protocol.DecodeStatus(status.Encode()); err != nil {
			t.Error(err)
		}
	})
}

func wantPlain(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, unicode.IsControl) || len([]rune(text)) > 2*protocol.MaxText {
		t.Errorf("not one short, plain line: %q", text)
	}
}
