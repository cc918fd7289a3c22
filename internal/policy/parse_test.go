package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/rota/rota/internal/policy"
)

const everyKey = `paused: true
settleTime: 90s
rebootTimeout: 1h30m
minUptime: 2d
drain:
  timeout: 20m
  postDelay: 0
`

func assertParses(t *testing.T, file string, want policy.Policy) {
	t.Helper()
	got, err := policy.Parse([]byte(file))
	if err != nil {
		t.Fatalf("Parse(%q): %v", file, err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Parse(%q) (-want +got):\n%s", file, diff)
	}
}

func TestAFileThatSetsNothingGivesTheDefaults(t *testing.T) {
	want := policy.Policy{
		SettleTime: 30 * time.Second, RebootTimeout: 15 * time.Minute, MinUptime: 2 * time.Minute,
		Drain: policy.Drain{Timeout: 15 * time.Minute, PostDelay: 5 * time.Second},
	}
	for _, file := range []string{"", "\n \n", "# paused: true\n", "\ufeff", "---\n", "{}", "drain:\n  # timeout: 1m\n", "paused: No"} {
		assertParses(t, file, want)
	}
}

func TestKeysLeftOutKeepTheirDefaults(t *testing.T) {
	want := policy.Default()
	want.Drain.Timeout = time.Hour
	assertParses(t, "drain: {timeout: 1h}", want)
}

func TestOnePolicyTypedInManyWays(t *testing.T) {
	want := policy.Policy{
		Paused: true, SettleTime: 90 * time.Second, RebootTimeout: 90 * time.Minute, MinUptime: 48 * time.Hour,
		Drain: policy.Drain{Timeout: 20 * time.Minute},
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	for name, file := range map[string]string{
		"clean":           everyKey,
		"BOM and CRLF":    "\ufeff" + with("\n", "\r\n"),
		"upper case":      strings.ToUpper(everyKey),
		"quotes":          with("true", `"true"`, "90s", `' 90s '`, ": 0", `: "0"`),
		"yes":             with("true", "yes"),
		"spaces in units": with("1h30m", "1 h 30 m"),
		"no-break spaces": with(" ", "\u00a0"),
		"fractions":       with("1h30m", "1.5h"),
		"dotted keys":     with("drain:\n", "", "  ", "drain."),
		"half dotted":     with("  postDelay", "drain.postDelay"),
		"empty documents": "---\n# rendered by a template\n---\n" + everyKey + "---\n",
		"JSON":            `{"paused":true,"settleTime":"90s","rebootTimeout":"90m","minUptime":"48h","drain":{"timeout":"20m","postDelay":0}}`,
	} {
		t.Run(name, func(t *testing.T) { assertParses(t, file, want) })
	}
}

func TestAnAliasRepeatsAValue(t *testing.T) {
	want := policy.Default()
	want.RebootTimeout, want.Drain.Timeout = time.Hour, time.Hour
	assertParses(t, "rebootTimeout: &patience 1h\ndrain: {timeout: *patience}", want)
}

func aliasBomb() string {
	levels := []string{"&l0 [x, x]"}
	for i := range 40 {
		levels = append(levels, fmt.Sprintf("&l%d [*l%d, *l%d]", i+1, i, i))
	}
	return "paused: [" + strings.Join(levels, ", ") + "]"
}

var refusals = map[string]struct{ file, want string }{
	"no unit":          {"\nsettleTime: 30", `line 2: settleTime: "30" needs a unit: s, m, h or d; for example "settleTime: 30s"`},
	"negative":         {"minUptime: -2m", `line 1: minUptime: "-2m" is negative`},
	"zero timeout":     {"drain:\n  timeout: 0s", `line 2: drain.timeout: "0s" would time out at once; for example "drain: {timeout: 15m}"`},
	"zero for reboot":  {"rebootTimeout: 0", `line 1: rebootTimeout: "0" would time out at once`},
	"words":            {"settleTime: soon", `"soon" is not a duration`},
	"split number":     {"settleTime: 1 5m", `"1 5m" is not a duration`},
	"overflow":         {"settleTime: 999999999d", `is not a duration`},
	"maybe":            {"paused: maybe", `line 1: paused: "maybe" is neither true nor false`},
	"no value":         {"paused:", `line 1: paused: has no value; for example "paused: true"`},
	"misspelled":       {"\n\nsettle_time: 1s", `line 3: unknown key "settle_time"; the nearest known key is settleTime, as in "settleTime: 30s"`},
	"bad section":      {"drian: {timeout: 1m}", `unknown key "drian"; the nearest known key is drain.timeout`},
	"not indented":     {"drain:\npostDelay: 1s", `line 2: unknown key "postDelay"; the nearest known key is drain.postDelay`},
	"over-indented":    {"drain:\n  paused: true", `line 2: unknown key "drain.paused"; the nearest known key is paused`},
	"twice":            {"paused: true\nPaused: false", `line 2: paused: is already set on line 1`},
	"twice, dotted":    {"drain.timeout: 1m\ndrain:\n  timeout: 2m", `line 3: drain.timeout: is already set on line 1`},
	"section twice":    {"drain: {timeout: 1m}\nDrain: {postDelay: 1s}", `line 2: drain: is already set on line 1`},
	"section as value": {"drain: 15m", `line 1: drain: takes keys of its own`},
	"no space":         {"paused:true", `line 1: expected a key, a colon, a space and a value`},
	"tab":              {"drain:\n\ttimeout: 1m", `line 2: found character that cannot start any token; the policy is YAML in UTF-8, indented with spaces`},
	"fence":            {"```yaml\npaused: true\n```", "Markdown fence"},
	"second document":  {"paused: false\n---\npaused: true", `line 2: a second YAML document`},
	"oversized":        {strings.Repeat("# padding\n", 30_000), `300000 bytes, over the limit`},
	"alias bomb":       {aliasBomb(), `line 1: paused: takes a single value`},
	"alias loop":       {"drain: &d {timeout: *d}", `line 1: drain.timeout: takes a single value`},
	"escape in key":    {`"\e[2J": 1`, `unknown key "\x1b[2J"`},
	"long value":       {"paused: " + strings.Repeat("x", 5000), `xxx..." is neither`},
}

func TestRefusalsNameThePlaceAndTheFault(t *testing.T) {
	for name, test := range refusals {
		t.Run(name, func(t *testing.T) {
			if _, err := policy.Parse([]byte(test.file)); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got  %v\nwant %s", err, test.want)
			}
		})
	}
}

func FuzzParseGivesAUsablePolicyOrOnePlainLine(f *testing.F) {
	f.Add(everyKey)
	for _, test := range refusals {
		f.Add(test.file[:min(len(test.file), 1000)])
	}
	f.Fuzz(func(t *testing.T, file string) {
		p, err := policy.Parse([]byte(file))
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) || len(err.Error()) > 2500 {
				t.Errorf("the error is not one short, plain line: %q", err)
			}
			return
		}
		if min(p.RebootTimeout, p.Drain.Timeout) <= 0 || min(p.SettleTime, p.MinUptime, p.Drain.PostDelay) < 0 {
			t.Errorf("accepted %+v", p)
		}
	})
}
