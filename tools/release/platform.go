package main

import (
	"fmt"
	"slices"
	"strings"
)

// A platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

// isLinux reports whether the platform is Linux. The agent and the coordinator are built for no other.
func (p platform) isLinux() bool { return p.os == "linux" }

// knownPlatforms need no translation: Go, container images, nfpm and krew all use these names.
var knownPlatforms = []platform{
	{"linux", "amd64"}, {"linux", "arm64"},
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

// parsePlatforms reads a list that is separated by spaces or commas. It returns the platforms
// in the order of knownPlatforms, so that the order of the list affects no release file.
func parsePlatforms(list string) ([]platform, error) {
	words := strings.Fields(strings.ReplaceAll(list, ",", " "))
	var chosen []platform
	for _, known := range knownPlatforms {
		if slices.Contains(words, known.String()) {
			chosen = append(chosen, known)
			words = slices.DeleteFunc(words, func(word string) bool { return word == known.String() })
		}
	}
	if len(chosen) == 0 || len(words) > 0 {
		return nil, fmt.Errorf("PLATFORMS=%q must list one or more of %s", list, knownPlatforms)
	}
	return chosen, nil
}
