package main

import (
	"fmt"
	"slices"
	"strings"
)

// A platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

// runsNodes reports whether the agent and the coordinator are built for it.
func (p platform) runsNodes() bool { return p.os == "linux" }

// Go, images, nfpm and krew all spell these alike.
var knownPlatforms = []platform{
	{"linux", "amd64"}, {"linux", "arm64"},
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

// parsePlatforms returns them in a fixed order, so that the spelling of the list changes no file.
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
