package render

import (
	"encoding/csv"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func printedHistory(t *testing.T, f Format, document HistoryDocument) string {
	t.Helper()
	var out strings.Builder
	assert.NoError(t, History(&out, f, document, false))
	return out.String()
}

// filled sets every field, so that one of a kind that writeRecords does not know fails the test.
func filled[Record protocol.TurnRecord | protocol.ActionRecord](t *testing.T, text string, at time.Time) (record Record) {
	t.Helper()
	for field, value := range reflect.ValueOf(&record).Elem().Fields() {
		switch {
		case value.Kind() == reflect.String:
			value.SetString(text)
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		case field.Type == reflect.TypeFor[time.Time]():
			value.Set(reflect.ValueOf(at))
		default:
			t.Fatalf("writeRecords cannot write the field %s", field.Name)
		}
	}
	return record
}

func FuzzHistoryIsEncodedAsTheLibrariesEncodeIt(f *testing.F) {
	for _, text := range []string{
		"", "a", "no", "False", "falsely", "null", "~", "12", "1.5", "4593.2.5", "0x1234", "1234/hold", "22:00", "2027-03-06", ".inf", "Infinity", "<<", "---", "... and",
		"node-1", "alice@example.com", "swap a disk, now", "reason: none", "ticket #12", "- a", "[a]", `it's "so" \ <&>`, "größer → 🙂", "a\nb\u2028c\xff",
		"turns: []", "\nactions: []", `"actions": []`, strings.Repeat("long words ", 30), strings.Repeat("long: words ", 30),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		precise := viewTime.Add(120 * time.Millisecond).In(time.FixedZone("", -90*60))
		turns := []protocol.TurnRecord{{}, {NeededAt: time.Time{}.In(precise.Location())}, filled[protocol.TurnRecord](t, text, precise)}
		actions := []protocol.ActionRecord{{}, filled[protocol.ActionRecord](t, text, viewTime)}
		for _, records := range []history.Records{{}, {Turns: turns}, {Turns: turns[:0], Actions: actions}, {Turns: turns, Actions: actions}} {
			for _, warnings := range [][]string{nil, {text}} {
				document := NewHistoryDocument(records, history.Summarize(records.Turns, nil, time.Time{}), warnings, time.Time{}, time.UTC)
				for _, format := range []Format{JSON, YAML} {
					var whole strings.Builder
					assert.NoError(t, Encode(&whole, format, document))
					assert.Equal(t, string(format), printedHistory(t, format, document), whole.String())
				}
			}
		}
	})
}

func TestTextIsQuotedInYAMLAsTheLibraryQuotesIt(t *testing.T) {
	for _, text := range []string{"", "no", "OFF", "y", "note", "true", "null", "~", "12", "1.5", "1.2.3", "22:00", "Sat 22:00-04:00", "2027-03-06T23:00:00Z", "a: b", "- a", "# a", "=cmd()"} {
		data, err := json.Marshal(text)
		assert.NoError(t, err)
		want, err := yaml.Marshal(text)
		assert.NoError(t, err)
		var got strings.Builder
		assert.NoError(t, writeYAML(&got, data))
		assert.Equal(t, text, got.String(), string(want))
	}
}

func TestTextStaysTextInCSV(t *testing.T) {
	for reason, want := range map[string]string{
		"=cmd()": "'=cmd()", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t=a": "'=a", "＝a": "'＝a", "a;=b": "a;'=b", `a, "b" = c`: `a, "b" = c`,
	} {
		records := history.Records{Actions: []protocol.ActionRecord{{Action: protocol.CommandHold, Reason: reason, By: reason, At: viewTime}}}
		rows, err := csv.NewReader(strings.NewReader(printedHistory(t, CSV, NewHistoryDocument(records, nil, nil, time.Time{}, time.UTC)))).ReadAll()
		assert.NoError(t, err)
		assert.Equal(t, "reason and by", rows[1][5:7], []string{want, want})
	}
}

func TestHistoryShowsTheOptionsOfARequest(t *testing.T) {
	records := history.Records{Actions: []protocol.ActionRecord{{ID: "a-1", Action: protocol.CommandRequest, Reason: "a flaw", Options: "urgent, skip-drain", At: viewTime}}}
	for format, want := range map[Format]string{Text: "  a flaw; urgent, skip-drain\n", CSV: `,a-1,"urgent, skip-drain"` + "\n"} {
		if got := printedHistory(t, format, NewHistoryDocument(records, nil, nil, time.Time{}, time.UTC)); !strings.HasSuffix(got, want) {
			t.Errorf("want an end of %q, got:\n%s", want, got)
		}
	}
}

func TestHistoryMarksALatePatch(t *testing.T) {
	records := history.Records{Turns: []protocol.TurnRecord{{
		Node: "a", Outcome: protocol.OutcomeRebooted, Need: protocol.NeedUpdate, From: "1.0", To: "2.0", Late: true,
		NeededAt: viewTime.AddDate(0, 0, -9), StartedAt: viewTime, EndedAt: viewTime.Add(5 * time.Minute),
	}}}
	document := NewHistoryDocument(records, history.Summarize(records.Turns, []string{"b"}, time.Time{}), nil, time.Time{}, time.UTC)
	assert.Equal(t, "history", printedHistory(t, Text, document), `WHEN                     WHAT      TARGET  VERSION    WAITED  TOOK  BY  WHY
2027-03-06 23:00:00 UTC  Rebooted  a       1.0 → 2.0  9d      5m    -   an update was staged; later than patchWithin

NODE  LAST PATCH               VERSION  PATCHES  LATE
a     2027-03-06 23:05:00 UTC  2.0      1        1, last on 2027-03-06 23:05:00 UTC
b     -                        -        0
`)
}
