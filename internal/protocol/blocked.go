package protocol

// This file has the lists of versions that are blocked or allowed.

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Versions is a list of versions, as people give it. An entry without an OS stands for every
// OS, and one whose version starts with <, <=, > or >= for each version in that range.
type Versions []Release

// ParseBlocked reads rota/blocked-versions, which people type too: VERSION or
// OS/VERSION, with any usual separator, quotes or brackets around them.
func ParseBlocked(value string) (blocked Versions) {
	separator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'[]`, r) }
	for _, word := range strings.FieldsFunc(value, separator) {
		release := ParseRelease(word)
		if entry, err := ParseEntry(word); err == nil && entry.IsRange() {
			release = entry
		}
		if release.Version != "" && release.String() != "-" && !MeansUnset(release.String()) {
			blocked = append(blocked, release)
		}
	}
	return blocked
}

// entryForm captures an operator before the OS, the OS, an operator after it, and the version.
var entryForm = regexp.MustCompile(`^(<=?|>=?|==?)? *(?:([A-Za-z][\w.-]*) *[/:] *)?(<=?|>=?|==?)? *(v?\d[\w.+~-]*)$`)

// ParseEntry reads one entry of a list of versions. The caller should print the text before an error.
func ParseEntry(text string) (Release, error) {
	parts := entryForm.FindStringSubmatch(strings.NewReplacer("≤", "<=", "≥", ">=").Replace(Unquote(strings.Map(dropUnprintable, text))))
	if parts == nil || parts[1] != "" && parts[3] != "" || len(text) > 2*maxToken {
		return Release{}, errors.New("is not VERSION or OS/VERSION, where VERSION may start with <, <=, > or >=")
	}
	operator, bound := strings.TrimLeft(cmp.Or(parts[1], parts[3]), "="), Release{OS: strings.ToLower(parts[2]), Version: Version(parts[4])}
	if wildcard.MatchString(parts[4]) {
		return Release{}, errors.New("has a wildcard; write a range with <, <=, > or >= instead")
	} else if operator != "" && !bound.Ordered() {
		return Release{}, errors.New("is a range whose bound is not a version that has an order")
	}
	return bound.With(Version(operator) + bound.Version), nil
}

var wildcard = regexp.MustCompile(`\.[xX]($|\.)`)

// Bound splits an entry into its operator, which is empty for a single version, and that version.
func (r Release) Bound() (operator string, bound Release) {
	version := strings.TrimLeft(string(r.Version), "<>=")
	return strings.TrimSuffix(string(r.Version), version), r.With(Version(version))
}

// IsRange reports whether an entry stands for more than one version.
func (r Release) IsRange() bool {
	return strings.HasPrefix(string(r.Version), "<") || strings.HasPrefix(string(r.Version), ">")
}

// InShell spells an entry so that it can be pasted as an argument of a command.
func (r Release) InShell() string {
	if r.IsRange() {
		return "'" + r.String() + "'"
	}
	return r.String()
}

// Includes reports whether an entry names a release, or has it in its range.
func (r Release) Includes(release Release) bool {
	if !r.IsRange() || r == release {
		return r == release && r.Version != "" || r.Covers(release)
	}
	operator, bound := r.Bound()
	order, ok := release.Compare(bound)
	return ok && (order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && strings.HasSuffix(operator, "="))
}

// IsAbout reports whether an entry concerns the hosts that run a release. One without
// an OS concerns those whose versions are of its kind: an image's, or a kernel's.
func (r Release) IsAbout(running Release) bool {
	if r.OS != "" {
		return strings.EqualFold(r.OS, running.OS)
	}
	_, bound := r.Bound()
	mine, ok := bound.Version.split()
	its, itsOK := running.Version.split()
	return !ok || !itsOK || running.usesSemver(mine) == running.usesSemver(its)
}

func dropUnprintable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return -1
}

// Has reports whether the list includes a release.
func (v Versions) Has(release Release) bool { return v.Covering(release) != nil }

// Covering gives the first entry that includes a release, or nil. It may leave out the release's OS or flavour.
func (v Versions) Covering(release Release) *Release {
	if at := slices.IndexFunc(v, func(r Release) bool { return r.Includes(release) }); at >= 0 {
		return &v[at]
	}
	return nil
}

// String gives the value of rota/blocked-versions.
func (v Versions) String() string {
	words := make([]string, len(v))
	for i, release := range v {
		words[i] = release.String()
	}
	return strings.Join(words, ", ")
}

// Block is a range that a person has blocked, or the reason for which they blocked a single version.
// The first release's plugin rewrites rota/blocked-versions, and would lose both, so they are in rota/blocks.
type Block struct {
	Release
	Reason string `json:"reason,omitempty"`
}

// Blocks is the value of rota/blocks.
type Blocks []Block

type storedBlocks struct {
	Blocks Blocks `json:"blocks"`
}

// Encode gives the value of rota/blocks.
func (b Blocks) Encode() string { return encode(storedBlocks{b}) }

// DecodeBlocks reads rota/blocks.
func DecodeBlocks(value string) (Blocks, error) {
	stored, err := decode[storedBlocks]([]byte(value), annotationLimits)
	return stored.Blocks, err
}

// ReasonFor gives the reason that a person gave for blocking an entry, or is empty.
func (b Blocks) ReasonFor(entry Release) string {
	if at := slices.IndexFunc(b, func(block Block) bool { return block.Release == entry }); at >= 0 {
		return Clean(b[at].Reason)
	}
	return ""
}
