package protocol_test

import (
	"os"
	"os/exec"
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

func TestReleasesCompare(t *testing.T) {
	type verdict struct{ before, met, same, covered bool }
	older, unordered := verdict{before: true}, verdict{}
	same, named := verdict{met: true, same: true, covered: true}, verdict{met: true, covered: true}
	for _, test := range []struct {
		running, typed string
		want           verdict
	}{
		{"flatcar/1.26.3", "flatcar/1.36.3", older},
		{"flatcar/999.0.0", "1010.5.0", older},
		{"flatcar/2.0.0-rc.1", "2.0.0", older},
		{"flatcar/v2.0", "flatcar/2.0.0", same},
		{"flatcar/1010.5.0+2016-05-27-1832", "Flatcar:1010.5.0", same},
		{"flatcar/1.2.3.4", "1.2.3.5", unordered},

		{"ubuntu/6.8.0-90-generic", "6.8.0-101-generic", older},
		{"ubuntu/5.15.0-105-generic", "5.15.0-130", older},
		{"ubuntu/5.15.0-130-generic", "5.15.0-130", named},
		{"ubuntu/5.15.0-130-generic", "5.15.0-130.140", named},
		{"debian/6.12.88+deb13-amd64", "6.12.90-2", older},
		{"debian/6.8.12-9-pve", "6.8.12-10", older},
		{"debian/6.1.0-rpi7-rpi-v8", "6.1.0-rpi8-rpi-v8", older},
		{"raspbian/6.1.0-rpi8-rpi-v8", "6.6.20+rpt-rpi-v8", older},
		{"ubuntu/6.8.0-1009-aws", "6.8.0-1021", older},
		{"debian/6.1.0-9-amd64", "6.1.0-28-amd64", older},
		{"debian/6.1.0-28-cloud-amd64", "6.12.9+bpo-cloud-amd64", older},
		{"debian/6.12.90+deb13-amd64", "6.12.90+deb13.1-amd64", older},
		{"debian/6.12.74+deb13-amd64", "6.12.74+deb13+1-amd64", older},
		{"rhel/4.18.0-553.el8_10.x86_64", "4.18.0-553.157.1.el8_10.x86_64", older},
		{"rocky/4.18.0-553.16.1.el8_10.x86_64", "4.18.0-553.157.1", older},
		{"amzn/6.1.99-106.173.amzn2023.aarch64", "6.1.112-122.189.amzn2023.aarch64", older},
		{"sles/5.14.21-150500.55.7-default", "5.14.21-150500.55.65-default", older},

		// Two OSes, an image's version and a kernel's, and two flavours of kernel have no order.
		{"debian/6.12.90+deb13-amd64", "ubuntu/6.8.0-101", unordered},
		{"ubuntu/6.8.0-90-generic", "4593.2.6", unordered},
		{"flatcar/4593.2.5", "6.8.0-101-generic", unordered},
		{"ubuntu/6.8.0-1021-aws", "6.8.0-101-generic", unordered},
		{"ubuntu/6.8.0-1021-aws", "6.8.0-101", unordered},
		{"ol/5.4.17-2011.0.7.el8uek.x86_64", "4.18.0-553.157.1.el8_10.x86_64", unordered},
		{"rhel/5.14.0-70.13.1.el9_0.x86_64", "4.18.0-553.157.1.el8_10.x86_64", unordered},
		{"amzn/6.1.10-15.42.amzn2023.x86_64", "5.10.230-223.885.amzn2.x86_64", unordered},
		// Nor have a Debian package's version and a release that may or may not be from that package.
		{"debian/6.12.90+deb13-amd64", "6.12.90-2", unordered},
		{"debian/6.1.0-28-amd64", "6.1.119-1", unordered},
		{"debian/6.1.0-28-arm64", "debian/6.1.0-28-amd64", unordered},

		{"a/12 (bookworm)", "a/12 (bookworm)", same},
		{"a/12 (bookworm)", "13 (trixie)", unordered},
		{"a/", "1.0.0", unordered},
		{"a/", "", unordered},
	} {
		running, typed := protocol.ParseRelease(test.running), protocol.ParseRelease(test.typed)
		got := verdict{running.Before(typed), running.AtLeast(typed), running.Same(typed), typed.Covers(running)}
		if got != test.want || typed.Before(running) || got.before && !typed.AtLeast(running) {
			t.Errorf("%s and %s: got %+v, want %+v", running, typed, got, test.want)
		}
	}
}

// dpkg is the authority on Debian's order. It gets the releases without their flavour, as the packages have them.
func TestDebiansOrderIsDpkgs(t *testing.T) {
	releases := []string{"5.15.0-105", "5.15.0-130", "6.1.0-0.deb11.13", "6.1.0-9", "6.1.0-28", "6.12.9+bpo", "6.12.9+deb13", "6.12.90+deb13", "6.12.90+deb13+1", "6.12.90+deb13.1", "6.13~rc7", "6.13"}
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Fatal("this test compares with dpkg: install your system's dpkg package")
	}
	for _, a := range releases {
		for _, b := range releases {
			want := exec.CommandContext(t.Context(), "dpkg", "--compare-versions", a, "lt", b).Run() == nil
			if got := protocol.ParseRelease("debian/" + a + "-amd64").Before(protocol.ParseRelease(b + "-amd64")); got != want {
				t.Errorf("%s is before %s: got %t, and dpkg says %t", a, b, got, want)
			}
		}
	}
}

func FuzzReleasesCompareAlikeBothWays(f *testing.F) {
	mutate.Seed(f, "flatcar/1.0.0|2.0.0", "100.0.0-rc.1|100.0.0-rc.a", "24.04|v24.4.0+b", "debian/6.1.0-9-amd64|6.1.0-10-amd64", "rhel/4.18.0-553.el8_10.x86_64|4.18.0-553.1")
	f.Fuzz(func(t *testing.T, pair string) {
		left, right, _ := strings.Cut(pair, "|")
		a, b := protocol.ParseRelease(left), protocol.ParseRelease(right)
		there, known := a.Compare(b)
		if back, knownBack := b.Compare(a); there != -back || known != knownBack {
			t.Errorf("%q and %q: %d, %t one way and %d, %t the other", a, b, there, known, back, knownBack)
		}
		if again := protocol.ParseVersion(string(a.Version)); again != a.Version {
			t.Errorf("%q reads back as %q", a.Version, again)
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

func TestBuildsOfOneVersionHaveNoOrder(t *testing.T) {
	build := func(label protocol.Version, digest string) protocol.Release {
		return protocol.Release{OS: "fedora", Version: protocol.BuildOf(label, digest)}
	}
	first, second := build("42.1", "ffffffffffffffff"), build("42.1", "0000000000000000")
	if _, ordered := first.Compare(second); ordered || first.Same(second) {
		t.Errorf("%s and %s have an order", first, second)
	}
	if _, ordered := build("", "abc").Compare(first); ordered {
		t.Errorf("a build with no label has an order with %s", first)
	}
	if typed := protocol.ParseRelease("42.1"); !typed.Covers(first) || !typed.Covers(second) || !first.Before(build("42.2", "0000000000000000")) {
		t.Errorf("%s does not go by its label", first)
	}
	// A person must be able to type any of them, to lift a block.
	for _, release := range []protocol.Release{first, build("stream9", "abc"), build("", "abc")} {
		if entry, err := protocol.ParseEntry(string(release.Version)); err != nil || !entry.Includes(release) || !release.Storable() {
			t.Errorf("%s reads back as %s, %v", release, entry, err)
		}
	}
}
