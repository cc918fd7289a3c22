package protocol_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/mutate"
)

func TestPlaceholdersAreTheUnknownVersion(t *testing.T) {
	for text, want := range map[string]protocol.Version{
		"0.0.0": "", " 0.0.0.0\n": "", "0.0.1": "0.0.1", "4593.2.5\r\n": "4593.2.5", "12 (bookworm)": "12 (bookworm)",
	} {
		if got := protocol.ParseVersion(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestVersionsCompare(t *testing.T) {
	type verdict struct{ before, same, after bool }
	older, same, unordered := verdict{before: true}, verdict{same: true}, verdict{}
	for _, test := range []struct {
		a, b protocol.Version
		want verdict
	}{
		{"1.26.3", "1.36.3", older},
		{"999.0.0", "1010.5.0", older},
		{"24.04", "24.10", older},
		{"9", "12", older},
		{"2.0.0-rc.1", "2.0.0", older},
		{"6.1.0-9-amd64", "6.12.0-1-amd64", older},
		{"v2.0", "2.0.0", same},
		{"1010.5.0+2016-05-27-1832", "1010.5.0", same},
		{"12 (bookworm)", "12 (bookworm)", same},
		{"12 (bookworm)", "13 (trixie)", unordered},
		{"1.2.3.4", "1.2.3.5", unordered},
		{"", "1.0.0", unordered},
		{"", "", unordered},
	} {
		if got := (verdict{test.a.Before(test.b), test.a.Same(test.b), test.b.Before(test.a)}); got != test.want {
			t.Errorf("%q and %q: got %+v, want %+v", test.a, test.b, got, test.want)
		}
	}
}

func FuzzVersionsCompareAlikeBothWays(f *testing.F) {
	mutate.Seed(f, "1.0.0|2.0.0", "1.0.0-rc.1|1.0.0-rc.a", "24.04|v24.4.0+b", "6.1.0-9-amd64|6.1.0-10-amd64")
	f.Fuzz(func(t *testing.T, pair string) {
		left, right, _ := strings.Cut(pair, "|")
		a, b := protocol.ParseVersion(left), protocol.ParseVersion(right)
		there, known := a.Compare(b)
		if back, knownBack := b.Compare(a); there != -back || known != knownBack {
			t.Errorf("%q and %q: %d, %t one way and %d, %t the other", a, b, there, known, back, knownBack)
		}
		if again := protocol.ParseVersion(string(a)); again != a {
			t.Errorf("%q reads back as %q", a, again)
		}
	})
}

func TestBlockedVersionsAsPeopleTypeThem(t *testing.T) {
	const want = "flatcar/2.0.0, 1010.5.0+2016-05-27-1832"
	for _, text := range []string{
		string(must(os.ReadFile("testdata/format-1/blocked-versions.txt"))),
		`["Flatcar:2.0.0"; '1010.5.0+2016-05-27-1832']`,
		"- flatcar=2.0.0\r\n- /1010.5.0+2016-05-27-1832\r\n",
		"\ufeffflatcar/2.\u200b0.0 false 1010.5.0+2016-05-27-1832",
	} {
		blocked := protocol.ParseBlocked(text)
		if blocked.String() != want || !blocked.Has(protocol.Release{OS: "flatcar", Version: "2.0.0+b"}) ||
			!blocked.Has(protocol.Release{OS: "any", Version: "1010.5.0"}) || blocked.Has(protocol.Release{OS: "debian", Version: "2.0.0"}) {
			t.Errorf("%q: got %s", text, blocked)
		}
	}
}

func FuzzBlockedVersions(f *testing.F) {
	mutate.Seed(f, "flatcar/2.0.0, 3.0.0", "[a:1; b=2]", "/a:1", "/no", "1\x002")
	f.Fuzz(func(t *testing.T, text string) {
		blocked := protocol.ParseBlocked(text)
		if again := protocol.ParseBlocked(blocked.String()); !slices.Equal(blocked, again) {
			t.Errorf("%#v reads back as %#v", blocked, again)
		}
	})
}
