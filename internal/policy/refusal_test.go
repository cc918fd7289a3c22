package policy_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/test/mutate"
)

func aliasBomb() string {
	levels := []string{"&l0 [x, x]"}
	for i := range 40 {
		levels = append(levels, fmt.Sprintf("&l%d [*l%d, *l%d]", i+1, i, i))
	}
	return "paused: [" + strings.Join(levels, ", ") + "]"
}

var refusals = map[string]struct{ file, want string }{
	"no unit":              {"\nsettleTime: 30", `line 2: settleTime: "30" needs a unit: s, m, h or d; for example "settleTime: 30s"`},
	"negative":             {"minUptime: -2m", `line 1: minUptime: "-2m" is negative`},
	"zero timeout":         {"drain:\n  timeout: 0s", `line 2: drain.timeout: "0s" would time out at once; for example "drain: {timeout: 15m}"`},
	"zero for reboot":      {"rebootTimeout: 0", `line 1: rebootTimeout: "0" would time out at once`},
	"words":                {"settleTime: soon", `"soon" is not a duration`},
	"split number":         {"settleTime: 1 5m", `"1 5m" is not a duration`},
	"overflow":             {"settleTime: 999999999d", `is not a duration`},
	"maybe":                {"paused: maybe", `line 1: paused: "maybe" is neither true nor false`},
	"no value":             {"paused:", `line 1: paused: has no value; for example "paused: true"`},
	"misspelled":           {"\n\nsettle_time: 1s", `line 3: unknown key "settle_time"; the nearest known key is settleTime, as in "settleTime: 30s"`},
	"bad section":          {"drian: {timeout: 1m}", `unknown key "drian"; the nearest known key is drain.timeout`},
	"not indented":         {"drain:\npostDelay: 1s", `line 2: unknown key "postDelay"; the nearest known key is drain.postDelay`},
	"over-indented":        {"drain:\n  paused: true", `line 2: unknown key "drain.paused"; the nearest known key is paused`},
	"twice":                {"paused: true\nPaused: false", `line 2: paused: is already set on line 1`},
	"twice, dotted":        {"drain.timeout: 1m\ndrain:\n  timeout: 2m", `line 3: drain.timeout: is already set on line 1`},
	"section twice":        {"drain: {timeout: 1m}\nDrain: {postDelay: 1s}", `line 2: drain: is already set on line 1`},
	"section as value":     {"drain: 15m", `line 1: drain: must be a mapping`},
	"no space":             {"paused:true", `line 1: expected a key, a colon, a space and a value`},
	"tab":                  {"drain:\n\ttimeout: 1m", `line 2: found character that cannot start any token; the policy is YAML in UTF-8, indented with spaces`},
	"fence":                {"```yaml\npaused: true\n```", "Markdown fence"},
	"second document":      {"paused: false\n---\npaused: true", `line 2: a second YAML document`},
	"oversized":            {strings.Repeat("# padding\n", 30_000), `300000 bytes, over the limit`},
	"alias bomb":           {aliasBomb(), `with its aliases written out`},
	"alias loop":           {"drain: &d {timeout: *d}", `line 1: drain.timeout: takes a single value`},
	"escape in key":        {`"\e[2J": 1`, `unknown key "\x1b[2J"`},
	"zero slots":           {"maxUnavailable: 0", `line 1: maxUnavailable: "0" would give no node a turn; to stop the roll, set "paused: true"`},
	"zero percent":         {"groups: {name: a, selector: a, maxUnavailable: 0%}", `groups.maxUnavailable: "0%" would give no node a turn`},
	"fraction":             {"maxUnavailable: 0.1", `"0.1" is neither a whole number`},
	"over all":             {"tolerateUnavailable: 101%", `is over 100%`},
	"below none":           {"tolerateUnavailable: -1", `is negative`},
	"another's choice":     {"drain: {onTimeout: continue}", `drain.onTimeout: "continue" is not one of back-out, wait; for example "drain: {onTimeout: back-out}"`},
	"unknown zone":         {"timeZone: Europe/Berln", `line 1: timeZone: "Europe/Berln" is not a zone`},
	"offset":               {"timeZone: UTC+2", `is not a zone`},
	"zone file":            {"timeZone: localtime", `is not a zone`},
	"local zone":           {"timeZone: Local", `would differ from one machine to the next`},
	"winter zone":          {"timeZone: EST", `never changes to daylight-saving time`},
	"window's key":         {"window: Sat 22:00-02:00", `the nearest known key is windows`},
	"line of an entry":     {"windows:\n- Sat 22:00-02:00\n- Son 01:00-02:00", `line 3: windows: "Son 01:00-02:00" has "son", which is not a day`},
	"blank entry":          {"windows:\n-\n", `line 2: windows: has no value`},
	"split by YAML":        {"windows: [Sat, Sun 01:00-05:00]", `"Sat" has no times`},
	"too many":             {"windows: [" + strings.Repeat("01:00-02:00,", 501) + "]", `has over 500 entries`},
	"too long":             {"drain.skipSelector: " + strings.Repeat("a", 9000), `9000 bytes, over the limit`},
	"invisible":            {"gates.prometheus.queries: u\u200bp", `holds an invisible character`},
	"selector as map":      {"drain:\n  skipSelector: {app: db}", `line 2: drain.skipSelector: takes a single value`},
	"selector as tag":      {"drain:\n  skipSelector: !app", `line 2: drain.skipSelector: starts with "!"`},
	"dropped tag":          {"drain:\n  skipSelector: ! app", `line 2: a value with "!" needs quotes`},
	"bad selector":         {"gates.blockingPods: ['app: db']", `"app: db" is not a label selector`},
	"no URL for alerts":    {"gates:\n  prometheus:\n    alerts: Ceph", `line 3: gates.prometheus.url: is not set, and gates.prometheus.alerts needs it`},
	"no URL to ignore":     {"gates.prometheus.ignoreAlerts: A", `ignoreAlerts needs it`},
	"no URL for query":     {"gates.prometheus.queries: up", `queries needs it`},
	"no scheme":            {"gates.prometheus.url: prometheus:9090", `is not an http:// or https:// URL`},
	"glob":                 {"gates.prometheus.alerts: '*Down'", `is not a regular expression`},
	"alerts by comma":      {"gates.prometheus.alerts: A, B", `join names with "|"`},
	"ignores all":          {"gates.prometheus.ignoreAlerts: Watchdog|", `would match every alert`},
	"alerts by label":      {`gates.prometheus.alerts: severity="critical"`, `looks like a label matcher`},
	"alerts in slashes":    {"gates.prometheus.alerts: /^Kube/", `is between slashes`},
	"alerts in a row":      {"gates.prometheus.alerts:\n  Watchdog\n  KubeNodeNotReady", `join names with "|"`},
	"two values":           {"gates.blockingPods: app=a, app=b", `can never match, since a comma means "and"; for either value, write "app in (a,b)"`},
	"present and absent":   {"drain.skipSelector: 'app, !app'", `can never match`},
	"no guess":             {"colour: red", `line 1: unknown key "colour"; docs/policy.md lists the keys`},
	"three faults":         {"paused: maybe\nwindows: [Son 01:00-02:00, Mon]", `"paused: true"; and line 2: windows: "Son 01:00-02:00" has "son"`},
	"many faults":          {"a: 1\nb: 1\nc: 1\nd: 1\ne: 1", `; and 2 more, which kubectl rota check-config lists`},
	"bad range":            {"\nblockedVersions: [1.2, '=>4593']", `line 2: blockedVersions: "=>4593" is not VERSION or OS/VERSION`},
	"wildcard":             {"allowedVersions: 4593.2.x", `has a wildcard`},
	"range with two ends":  {"allowedVersions: '>=4500 <4600'", `between them include every version`},
	"range without quotes": {"blockedVersions:\n- >=4600", `line 2: a value that starts with ">" needs quotes`},
	"no such canary group": {"groups: {name: a, selector: a}\ncanary:\n  group: b", `line 3: canary.group: "b" is not the name of any entry of groups`},
	"own hook":             {"hooks: {beforeDrain: Rota/hold}", `hooks.beforeDrain: "Rota/hold" starts with rota/`},
	"bad hook":             {"hooks: {afterReboot: done=true}", `is not an annotation key`},
	"group as text":        {"groups: [storage]", `line 1: groups: each group must be a mapping`},
	"no selector":          {"groups:\n- name: a", `line 2: groups.selector: is missing from this group; for example "selector: 'pool=storage'"`},
	"no name":              {"groups:\n- selector: a", `line 2: groups.name: is missing`},
	"empty selector":       {"groups:\n- {name: a, selector: ''}", `groups.selector: has no value`},
	"same name":            {"groups:\n- {name: a, selector: a}\n- {name: A, selector: b}", `line 3: groups.name: "A" already names the group on line 2`},
	"group's key":          {"groups:\n- name: a\n  window: x", `line 3: unknown key "groups.window"; the nearest known key is groups.windows`},
	"group loop":           {"groups: &g [*g]", `each group must be a mapping`},
	"long value":           {"paused: " + strings.Repeat("x", 5000), `xxx..." is neither`},
}

func TestRefusalsNameThePlaceAndTheFault(t *testing.T) {
	for name, test := range refusals {
		t.Run(name, func(t *testing.T) { assertRefused(t, test.file, test.want) })
	}
}

// Each value and list in this file is within its own limit, but the aliases expand to 400 MB of windows.
func TestAliasesCannotMultiplyValidValues(t *testing.T) {
	var file strings.Builder
	file.WriteString("windows: &all [&one 'Sat" + strings.Repeat(" ", 8000) + "22:00-02:00'" + strings.Repeat(", *one", 499) + "]\ngroups:\n")
	for i := range 100 {
		file.WriteString("- {name: " + strconv.Itoa(i) + ", selector: a, windows: *all}\n")
	}
	assertRefused(t, file.String(), "with its aliases written out")
}

func TestARefusalNeverRepeatsCredentials(t *testing.T) {
	for _, setting := range []string{
		"url: 'https://me:hunter2@prom'", "url: 'https://me:12/hunter2@prom'", "url: 'me:hunter2@prom'",
		"url: 'https://prom?token=hunter2'", "url: 'https://me:hunter2'", "url:https://me:hunter2@prom", "url: ['https://hunter2@prom']",
	} {
		if _, err := policy.Parse([]byte("gates.prometheus: {" + setting + "}")); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func FuzzParseGivesAUsablePolicyOrOnePlainLine(f *testing.F) {
	mutate.Seed(f, everyKey)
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
		if min(p.RebootTimeout, p.Settings.Drain.Timeout) <= 0 || min(p.Settings.SettleTime, p.MinUptime, p.Settings.Drain.PostDelay) < 0 {
			t.Errorf("accepted %+v", p)
		}
		assertReadsBack(t, p)
		now := time.Date(2027, time.March, 27, 12, 0, 0, 0, time.UTC)
		if span, ok := p.Schedule(nil).Next(now); ok && !span.End.IsZero() && (!span.End.After(now) || !span.End.After(span.Start)) {
			t.Errorf("the next span is %v", span)
		}
	})
}
