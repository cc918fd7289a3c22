package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/blang/semver/v4"
)

var (
	commitOnly = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
	afterTag   = regexp.MustCompile(`^(.+)-([0-9]+)-(g[0-9a-f]{4,64})$`)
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
	parsed, err := semver.Parse(strings.TrimPrefix(tag, "v"))
	if err != nil {
		return parsed, fmt.Errorf("VERSION=%q is neither a semantic version nor a commit: give one such as VERSION=v1.2.3 or VERSION=v1.2.3-rc.1", version)
	}
	parsed.Build = append(parsed.Build, distance...)
	for _, part := range parsed.Build {
		if strings.Contains(part, "-") {
			return parsed, fmt.Errorf("VERSION=%q has a hyphen after its +, which rpm refuses: use a dot", version)
		}
	}
	return parsed, nil
}
