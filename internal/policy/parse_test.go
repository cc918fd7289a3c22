package policy_test

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

var (
	//go:embed testdata/full.yaml
	everyKey string
	//go:embed testdata/defaults.yaml
	everyDefault string
)

var byMeaning = cmp.Options{
	cmp.Transformer("zone", (*time.Location).String),
	cmp.Transformer("pattern", func(r *regexp.Regexp) string { return fmt.Sprint(r) }),
	cmp.Transformer("selector", func(s labels.Selector) string { return fmt.Sprint(s) }),
}

func mustParse(t *testing.T, file string) policy.Policy {
	t.Helper()
	p, err := policy.Parse([]byte(file))
	if err != nil {
		t.Fatalf("Parse(%q): %v", file, err)
	}
	if err := checkSchema(t, file); err != nil {
		t.Errorf("the schema refuses %q, which Parse accepts: %v", file, err)
	}
	return p
}

func assertParses(t *testing.T, file string, want policy.Policy) {
	t.Helper()
	if diff := cmp.Diff(want, mustParse(t, file), byMeaning); diff != "" {
		t.Errorf("Parse(%q) (-want +got):\n%s", file, diff)
	}
}

func assertRefused(t *testing.T, file, want string) {
	t.Helper()
	if _, err := policy.Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Parse(%.100q)\ngot  %v\nwant %s", file, err, want)
	}
}

func fullPolicy(t *testing.T) policy.Policy {
	t.Helper()
	selector := func(text string) labels.Selector {
		s, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	date := func(y int, m time.Month, d int) time.Time { return time.Date(y, m, d, 0, 0, 0, 0, time.UTC) }
	return policy.Policy{
		Paused: true, MaxUnavailable: policy.Amount{Value: 10, Percent: true}, TolerateUnavailable: policy.Amount{Value: 2},
		Order: policy.WorkersFirst, Approval: policy.ApproveFirstNode,
		RebootTimeout: 90 * time.Minute, MinUptime: 10 * time.Minute, MinVersionAge: 48 * time.Hour,
		AllowDowngrade: true, OnBlocked: policy.Unstage, OnNodeLost: policy.Continue, Identity: policy.SystemUUID, TimeZone: berlin,
		Windows: []policy.Window{
			{Days: [7]bool{time.Saturday: true}, Start: 22 * time.Hour, End: 26 * time.Hour},
			{Days: [7]bool{false, true, true, true, true, true, false}, Start: time.Hour, End: 5 * time.Hour},
		},
		Blackouts:       []policy.Blackout{{First: date(2027, 12, 24), Last: date(2028, 1, 2)}, {First: date(2028, 5, 1), Last: date(2028, 5, 1)}},
		AllowedVersions: protocol.Versions{{OS: "flatcar", Version: "4593.2.5"}, {OS: "ubuntu", Version: ">=6.8.0-101"}},
		BlockedVersions: protocol.Versions{{Version: "<4000"}},
		Canary:          policy.Canary{SoakTime: 2 * time.Hour, WatchTime: 3 * time.Hour, Group: "rest"},
		Updates:         policy.Updates{StaleAfter: 7 * 24 * time.Hour},
		Settings: policy.Settings{
			SettleTime: 90 * time.Second,
			Drain: policy.Drain{
				Timeout: 20 * time.Minute, OnTimeout: policy.Wait, BarePods: policy.Evict, EmptyDir: policy.Block,
				Degraded: policy.Evict, MaxWait: 6 * time.Hour, SkipSelector: selector("app=cache"), CheckReplacements: true,
				WaitFor: []labels.Selector{selector("app=render")}, NoRoom: policy.Block,
			},
			Recovery: policy.Recovery{Timeout: time.Hour, OnTimeout: policy.Continue},
			Gates: policy.Gates{
				BlockingPods: []labels.Selector{selector("app=backup,tier in (db,queue)")},
				Objects: []policy.ObjectGate{
					{Resource: schema.GroupResource{Group: "ceph.rook.io", Resource: "cephclusters"}, Namespace: "rook-ceph", Name: "main",
						For: policy.WaitFor{Kind: policy.ForJSONPath, Subject: "{.status.ceph.health}", Value: "HEALTH_OK"}},
					{Resource: schema.GroupResource{Group: "apps", Resource: "deployments"}, Selector: selector("tier=db"),
						For: policy.WaitFor{Kind: policy.ForCondition, Subject: "Available", Value: "True"}},
				},
				Prometheus: policy.Prometheus{
					URL: "https://prometheus.example:9090/prom", Queries: []string{`up{job="db"} < 1`},
					Alerts: regexp.MustCompile("^(Ceph|etcd)"), IgnoreAlerts: regexp.MustCompile("^CephNearFull$"),
				},
			},
			Hooks: policy.Hooks{BeforeDrain: []string{"example.com/backed-up", "example.com/quiet"}, AfterReboot: []string{"example.com/checked"}},
		},
		Notify:      []policy.Target{{Name: "ops"}, {Name: "pager", Kinds: []protocol.NotificationKind{protocol.NotifyHalted, protocol.NotifyLate}}},
		ClusterName: "prod-eu", PatchWithin: 7 * 24 * time.Hour, OnLate: policy.IgnoreWindows,
		Groups: []policy.Group{
			{Name: "storage", Selector: selector("pool=storage"), MaxUnavailable: &policy.Amount{Value: 1}, Windows: []policy.Window{{Days: [7]bool{time.Sunday: true}, End: 24 * time.Hour}}},
			{Name: "rest", Selector: selector("!gpu")},
		},
	}
}

func TestAFileThatSetsNothingGivesTheDefaults(t *testing.T) {
	for _, file := range []string{
		"", "\n \n", "# paused: true\n", "\ufeff", "---\n", "{}", "drain:\n  # timeout: 1m\n", "paused: No",
		everyDefault,
		strings.NewReplacer("[]", "null", `""`, "~").Replace(everyDefault),
		strings.NewReplacer("[]", `""`, `""`, `'""'`).Replace(everyDefault),
	} {
		assertParses(t, file, policy.Default())
	}
}

func TestKeysLeftOutKeepTheirDefaults(t *testing.T) {
	want := policy.Default()
	want.Settings.Drain.Timeout = time.Hour
	assertParses(t, "drain: {timeout: 1h}", want)
}

func TestOnePolicyTypedInManyWays(t *testing.T) {
	want := fullPolicy(t)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	for name, file := range map[string]string{
		"clean":        everyKey,
		"BOM and CRLF": "\ufeff" + with("\n", "\r\n"),
		"upper case":   with("paused: true", "PAUSED: TRUE", "drain:", "DRAIN:", "1h30m", "1H30M", "selector", "Selector", "https", "HTTPS"),
		"quotes":       with("true", `"true"`, "90s", `' 90s '`, ": 0", `: "0"`),
		"stray quotes": with(
			"10%", `'"10%"'`, "Europe/Berlin", "“Europe/Berlin”", "Sat 22:00-02:00", `"'Sat 22:00-02:00'"`, "app=cache", `app="cache"`,
			"^(Ceph|etcd)", `'"^(Ceph|etcd)"'`, "/prom\n", "/prom\"\n", `up{job="db"} < 1`, `'"up{job="db"} < 1"'`,
		),
		"yes":               with("true", "yes"),
		"choices":           with("workers-first", "workersFirst", "first-node", "First node", "evict", "EVICT"),
		"amounts":           with("10%", "010 %", "Unavailable: 2", "Unavailable: 2.0"),
		"zone":              with("Europe/Berlin", "europe/berlin"),
		"spaces in units":   with("1h30m", "1 h 30 m"),
		"words for units":   with("1h30m", "1 hour 30 mins", "2d", "2 days", "90s", "90 seconds"),
		"no-break spaces":   with(" ", "\u00a0"),
		"fractions":         with("1h30m", "1.5h"),
		"dotted keys":       with("recovery:\n  timeout: 1h\n  ", "recovery.timeout: 1h\nrecovery."),
		"half dotted":       with("  checkReplacements", "drain.checkReplacements"),
		"empty documents":   "---\n# rendered by a template\n---\n" + everyKey + "---\n",
		"one for a list":    with("[example.com/checked]", "example.com/checked", "[Sun 00:00-24:00]", "Sun 00:00-24:00", "- app=", "app=", "- up", "up"),
		"lists in a string": with("  - Sat 22:00-02:00\n  -", "  Sat 22:00-02:00,", "  - 2027-12-24..2028-01-02\n  -", "  2027-12-24..2028-01-02,", "[example.com/backed-up, example.com/quiet]", "example.com/backed-up, example.com/quiet"),
		"lists in a block":  with("windows:\n  - Sat 22:00-02:00\n  -", "windows: |\n  Sat 22:00-02:00\n ", "blackouts:\n  - 2027-12-24..2028-01-02\n  -", "blackouts: |\n  2027-12-24..2028-01-02\n "),
	} {
		t.Run(name, func(t *testing.T) { assertParses(t, file, want) })
	}
}

func TestAnAliasRepeatsAValue(t *testing.T) {
	want := policy.Default()
	want.RebootTimeout, want.Settings.Drain.Timeout = time.Hour, time.Hour
	assertParses(t, "rebootTimeout: &patience 1h\ndrain: {timeout: *patience}", want)
}

func TestAlertsCountUnlessOnlyQueriesAreGiven(t *testing.T) {
	for settings, want := range map[string]bool{
		"":                                      false,
		"url: http://p":                         true,
		"url: http://p, queries: up":            false,
		"url: http://p, queries: up, alerts: A": true,
		"url: http://p, queries: up, ignoreAlerts: A": true,
	} {
		if got := mustParse(t, "gates.prometheus: {"+settings+"}").Settings.Gates.Prometheus.WatchesAlerts(); got != want {
			t.Errorf("{%s}: got %t", settings, got)
		}
	}
}

func TestAPercentageRoundsDown(t *testing.T) {
	p := mustParse(t, "{maxUnavailable: 3, tolerateUnavailable: 5%}")
	got := []int{p.MaxUnavailable.Of(100), p.TolerateUnavailable.Of(19), p.TolerateUnavailable.Of(20), p.TolerateUnavailable.Of(59)}
	if diff := cmp.Diff([]int{3, 0, 1, 2}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnEmptySelectorIsRefused(t *testing.T) {
	for _, text := range []string{"", " ", `""`, `' '`} {
		if selector, err := policy.ParseSelector(text); err == nil {
			t.Errorf("ParseSelector(%q) = %q", text, selector)
		}
	}
}

func TestWhatWasMeantIsRead(t *testing.T) {
	const url = "gates.prometheus.url: http://prometheus\n"
	for typed, meant := range map[string]string{
		"allowedVersions: Flatcar/4593.2.5, >= ubuntu/6.8  =1.2":     "allowedVersions: [flatcar/4593.2.5, 'ubuntu/>=6.8', '1.2']",
		"{canary.group: A, groups: {name: a, selector: a}}":          "{canary.group: a, groups: {name: a, selector: a}}",
		"windows: Sat 22:00:00-23:59:59":                             "windows: Sat 22:00-24:00",
		url + "gates.prometheus.alerts: |\n  KubeA\n\n  KubeB|\n  C": url + "gates.prometheus.alerts: KubeA|KubeB|C",
		url + "gates.prometheus.alerts: Node Down":                   url + "gates.prometheus.alerts: 'Node Down'",
		"drain.skipSelector: app in (a,b), app!=b":                   "drain.skipSelector: 'app in (a,b),app!=b'",
	} {
		assertParses(t, typed, mustParse(t, meant))
	}
}
