package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/protocol"
)

// bareRange matches a range without quotes. YAML takes its ">" for the start of a block of text.
var bareRange = regexp.MustCompile(`(?im)^ *(?:- +|\w+versions *: +(?:\[(?:[^#"'\n]*, *)? *)?)>(?:= *\w| *[A-Za-z]| *\d[\d.])`)

// entriesFormat splits at a comma or a space after a version, but not at the space in ">= 1.2".
var entriesFormat = list(scalar(protocol.ParseEntry, protocol.Release.String), regexp.MustCompile(`[\w~+]([,;\s]+)[\w<>=]`))

var versionsFormat = format[protocol.Versions]{
	read: func(node *yaml.Node) (protocol.Versions, error) {
		entries, err := entriesFormat.read(node)
		if lower, upper, found := coverEverything(entries); err == nil && found {
			err = valueError{node.Line, fmt.Sprintf("has %q and %q, which between them include every version, since a version needs to match only one entry; list the versions instead", lower, upper)}
		}
		return entries, err
	},
	write: func(entries protocol.Versions) any { return entriesFormat.write(entries) },
}

// coverEverything finds two ranges that were surely meant as the two ends of one.
func coverEverything(entries protocol.Versions) (lower, upper protocol.Release, found bool) {
	for _, lower := range entries {
		if !strings.HasPrefix(string(lower.Version), ">") {
			continue
		}
		_, from := lower.Bound()
		for _, upper := range entries {
			if operator, to := upper.Bound(); strings.HasPrefix(operator, "<") && from.Before(to) {
				return lower, upper, true
			}
		}
	}
	return lower, upper, false
}

// checkCanaryGroup refuses a canary.group that is no group, and otherwise gives it the group's own spelling.
func checkCanaryGroup(r reader[Policy]) error {
	canary, groups := &r.target.Canary, r.target.Groups
	if canary.Group == "" || r.failed["groups"] {
		return nil
	}
	at := slices.IndexFunc(groups, func(group Group) bool { return strings.EqualFold(group.Name, canary.Group) })
	if at < 0 {
		return r.keyError(keyCanaryGroup, r.lines[keyCanaryGroup], fmt.Sprintf("%q is not the name of any entry of groups", canary.Group))
	}
	canary.Group = groups[at].Name
	return nil
}
