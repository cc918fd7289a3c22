package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/coreos/go-semver/semver"
)

var (
	commitOnly  = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
	afterTag    = regexp.MustCompile(`^(.+)-([0-9]+)-(g[0-9a-f]{4,64})$`)
	leadingZero = regexp.MustCompile(`(^|\.)0[0-9]+(\.|$)`)
)

// semanticVersion turns what git describe prints into what Helm, krew, deb and
// rpm all accept. The distance from the tag becomes build metadata: read as a
// pre-release, it would make the package older than its tag.
func semanticVersion(version string) (semver.Version, error) {
	tag, dirty := strings.CutSuffix(version, "-dirty")
	var distance []string
	if parts := afterTag.FindStringSubmatch(tag); parts != nil {
		tag, distance = parts[1], parts[2:]
	} else if commitOnly.MatchString(tag) {
		tag, distance = "0.0.0", []string{"g" + tag}
	}
	if dirty {
		distance = append(distance, "dirty")
	}
	tag = strings.TrimPrefix(tag, "v")
	var parsed semver.Version
	// go-semver is too lenient: it accepts leading zeros, which Helm and krew refuse, and drops a trailing "-" or "+".
	if err := parsed.Set(tag); err != nil || parsed.String() != tag || leadingZero.MatchString(string(parsed.PreRelease)) {
		return parsed, fmt.Errorf("VERSION=%q is neither a semantic version nor a commit: give one such as VERSION=v1.2.3 or VERSION=v1.2.3-rc.1", version)
	}
	if strings.Contains(parsed.Metadata, "-") {
		return parsed, fmt.Errorf("VERSION=%q has a hyphen after its +, which rpm refuses: use a dot", version)
	}
	parsed.Metadata = strings.Trim(parsed.Metadata+"."+strings.Join(distance, "."), ".")
	return parsed, nil
}
