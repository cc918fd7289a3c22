package protocol

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/coreos/go-semver/semver"
	deb "github.com/knqyf263/go-deb-version"
	rpm "github.com/knqyf263/go-rpm-version"
)

// Version is an OS version or a kernel release, as the host spells it. Empty
// means unknown. It has no order of its own: see Release.
type Version string

// ParseVersion cleans a version from a host. update-engine's placeholders for
// "none" and "forgotten" become the unknown version.
func ParseVersion(text string) Version {
	text = CleanTo(text, maxToken)
	if text == "0.0.0" || text == "0.0.0.0" {
		return ""
	}
	return Version(text)
}

// BuildOf gives the version of an image that only its digest identifies, such as "42.1+sha256.0123456789ab". A derived
// image inherits the version label of its base, so many images have one label. A label that has no order counts as "0".
func BuildOf(label Version, digest string) Version {
	const digestLength, maxLabel = 12, 44 // so that the whole fits in the Lease
	if _, ok := label.split(); !ok || len(label) > maxLabel {
		label = noLabel
	}
	return label + buildPrefix + Version(digest[:min(len(digest), digestLength)])
}

const buildPrefix, noLabel = "+sha256.", "0"

// Release is a version of one OS. Versions compare only within one OS, and in
// that OS's own order.
type Release struct {
	// OS is os-release's ID. A person may leave it out, to mean any OS.
	OS      string  `json:"os,omitempty"`
	Version Version `json:"version,omitempty"`
}

// ParseRelease reads VERSION or OS/VERSION as a person types it.
func ParseRelease(text string) Release {
	// Drop invisible characters. They often come with a pasted version, which would then match
	// nothing.
	text = strings.TrimLeft(Unquote(strings.Map(dropUnprintable, text)), "/:=")
	if at := strings.IndexAny(text, "/:="); at >= 0 {
		return Release{OS: strings.ToLower(cleanToken(text[:at])), Version: ParseVersion(text[at+1:])}
	}
	return Release{Version: ParseVersion(text)}
}

// String gives OS/VERSION, or the version alone if it stands for any OS.
func (r Release) String() string { return strings.TrimPrefix(r.OS+"/"+string(r.Version), "/") }

// Storable reports whether it names a version that the Lease can hold.
func (r Release) Storable() bool { return r.Version != "" && r.Version == leaseSafe(r.Version) }

// With gives another version of the same OS.
func (r Release) With(version Version) Release { return Release{r.OS, version} }

// Ordered reports whether the version has a form that can be put in order.
func (r Release) Ordered() bool {
	_, ok := r.Version.split()
	return ok
}

// Flavour is the variant that a kernel release names after its numbers, such as
// "generic", "cloud-amd64" or "el8.x86_64". It is empty for any other version.
func (r Release) Flavour() string {
	parts, _ := r.Version.split()
	if r.usesSemver(parts) {
		return ""
	}
	return strings.Trim(parts.line+"."+parts.flavour, ".")
}

func (r Release) hasFlavour() bool {
	parts, _ := r.Version.split()
	return parts.flavour != "" && !r.usesSemver(parts)
}

// Compare orders two releases. It reports false for releases that have no order:
// those of two OSes, an image's version and a kernel's, and kernels of two
// flavours, which a distribution may number apart, two builds of one version, and a build with no label. A release
// that leaves out its OS, its flavour or its build takes the other's.
func (r Release) Compare(other Release) (order int, ok bool) {
	version, build, _ := strings.Cut(string(r.Version), buildPrefix)
	otherVersion, otherBuild, _ := strings.Cut(string(other.Version), buildPrefix)
	order, ok = r.With(Version(version)).compareVersions(other.With(Version(otherVersion)))
	unlabelled := build != "" && version == noLabel || otherBuild != "" && otherVersion == noLabel
	return order, ok && (order == 0 && !differ(build, otherBuild) || order != 0 && !unlabelled)
}

func (r Release) compareVersions(other Release) (order int, ok bool) {
	if r.OS != "" && other.OS != "" && !strings.EqualFold(r.OS, other.OS) {
		return 0, false
	}
	if r.Version == other.Version {
		return 0, r.Version != ""
	}
	r.OS = strings.ToLower(cmp.Or(r.OS, other.OS))
	a, okA := r.Version.split()
	b, okB := other.Version.split()
	switch {
	case !okA || !okB || a.isImage() != b.isImage():
		return 0, false
	case r.usesSemver(a):
		return compareSemver(a.whole, b.whole)
	case differ(a.flavour, b.flavour) || differ(a.line, b.line):
		return 0, false
	case r.OS == "ubuntu" && a.abi != "" && b.abi != "" && a.isUbuntuDerivative() != b.isUbuntuDerivative():
		return 0, false
	case r.OS == "debian" && (a.hidesPackageVersion(b) || b.hidesPackageVersion(a)):
		return 0, false
	case r.OS == "ubuntu":
		return compareDeb(a.withoutUpload(), b.withoutUpload())
	case r.OS == "debian":
		return compareDeb(a.numbers, b.numbers)
	}
	return rpm.NewVersion(a.numbers).Compare(rpm.NewVersion(b.numbers)), true
}

// Before reports whether r is known to be older than other.
func (r Release) Before(other Release) bool {
	order, ok := r.Compare(other)
	return ok && order < 0
}

// AtLeast reports whether r is known to be the wanted release or a later one.
func (r Release) AtLeast(wanted Release) bool {
	order, ok := r.Compare(wanted)
	return ok && order >= 0
}

// Covers reports whether r, as a person typed it, names a release. It may leave
// out the OS, the flavour and the build.
func (r Release) Covers(release Release) bool {
	order, ok := r.Compare(release)
	return ok && order == 0 && (r.OS == "" || release.OS != "") && (r.Version == release.Version || !r.hasFlavour() || release.hasFlavour())
}

// Same reports whether both name one known version of one OS, however it is spelled.
func (r Release) Same(other Release) bool {
	return r.OS == other.OS && r.Covers(other) && other.Covers(r)
}

// versionParts is a version, split up for ordering.
type versionParts struct {
	// whole is the version without a leading "v". A kernel release is numbers followed by flavour.
	whole, numbers, flavour string
	major                   int
	// upstream is the leading numbers, and abi is the number after the hyphen that follows them.
	upstream, abi string
	// line is the tag of a line of kernels in the RHEL family, such as "el8", "el8uek" or "amzn2".
	line string
}

var (
	versionForm = regexp.MustCompile(`^((\d{1,9})(?:\.\d+)*)(?:-(\d+))?(?:[-+~._][\w.+~-]*)?$`)
	// Debian, Ubuntu and SUSE put the flavour after a hyphen, and the RHEL family ends with the
	// architecture. Raspberry Pi OS has an ABI number such as "-rpi7" before the flavour.
	flavourForm = regexp.MustCompile(`(?:-rpi\d+)?(-[A-Za-z].*|\.(?:x86_64|aarch64|ppc64le|s390x|riscv64|i686).*)`)
	lineForm    = regexp.MustCompile(`\.((?:el|amzn|azl|cm|ph)\d+(?:uek)?)`)
)

func (v Version) split() (parts versionParts, ok bool) {
	parts.whole, _, _ = strings.Cut(strings.TrimPrefix(string(v), "v"), buildPrefix)
	match := versionForm.FindStringSubmatch(parts.whole)
	if match == nil {
		return versionParts{}, false
	}
	parts.major, _ = strconv.Atoi(match[2]) // it has at most nine digits
	parts.numbers, parts.upstream, parts.abi = parts.whole, match[1], match[3]
	if parts.upstream == parts.whole {
		return parts, true
	}
	if at := flavourForm.FindStringSubmatchIndex(parts.whole); at != nil {
		parts.numbers, parts.flavour = parts.whole[:at[2]], parts.whole[at[2]+1:]
	}
	if line := lineForm.FindStringSubmatch(parts.whole); line != nil {
		parts.line = line[1]
	}
	return parts, true
}

// differ reports whether both are given, and are not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// hidesPackageVersion reports whether p is a Debian kernel release that cannot be compared with
// other, a package version such as a security advisory gives. That is so when the release omits the
// part in which the two may differ: 6.12.90+deb13 lacks the revision of 6.12.90-2, and 6.1.0-28
// lacks the 119 of 6.1.119-1.
func (p versionParts) hidesPackageVersion(other versionParts) bool {
	if other.abi == "" || other.flavour != "" || strings.HasSuffix(other.upstream, ".0") {
		return false
	}
	series, placeholder := strings.CutSuffix(p.upstream, ".0")
	return p.abi == "" && p.upstream == other.upstream || p.abi != "" && placeholder && strings.HasPrefix(other.upstream, series+".")
}

// withoutUpload turns the version of an Ubuntu package, such as 5.15.0-130.140, into its kernel's release.
func (p versionParts) withoutUpload() string {
	if p.abi == "" {
		return p.numbers
	}
	return p.upstream + "-" + p.abi
}

// isImage reports whether this is the version of a Flatcar image, and not a kernel release.
// Flatcar's major version is a count of days, and so is far higher than a kernel's.
func (p versionParts) isImage() bool { return p.major >= 100 }

// isUbuntuDerivative reports whether this is one of Ubuntu's cloud or board
// kernels. Their ABI numbers start at 1000, and say nothing about the generic kernel's.
func (p versionParts) isUbuntuDerivative() bool { return len(p.abi) >= len("1000") }

func (r Release) usesSemver(parts versionParts) bool { return r.OS == "flatcar" || parts.isImage() }

// compareSemver reads missing numbers as zero, so that "4593" is 4593.0.0.
func compareSemver(a, b string) (order int, ok bool) {
	parse := func(text string) (*semver.Version, error) {
		return semver.NewVersion(text + strings.Repeat(".0", max(0, 2-strings.Count(text, "."))))
	}
	first, errA := parse(a)
	second, errB := parse(b)
	if errA != nil || errB != nil {
		return 0, false
	}
	return first.Compare(*second), true
}

func compareDeb(a, b string) (order int, ok bool) {
	first, errA := deb.NewVersion(a)
	second, errB := deb.NewVersion(b)
	if errA != nil || errB != nil {
		return 0, false
	}
	return cmp.Compare(first.Compare(second), 0), true
}
