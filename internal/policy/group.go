package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	groupPrefix      = "groups."
	keyGroupName     = groupPrefix + "name"
	keyGroupSelector = groupPrefix + "selector"
)

var groupKeys = slices.Concat(table[Group]{
	newKey(keyGroupName, "storage", nameFormat, func(g *Group) *string { return &g.Name }),
	newKey(keyGroupSelector, "'pool=storage'", selectorFormat, func(g *Group) *labels.Selector { return &g.Selector }),
	newKey(groupPrefix+"maxUnavailable", "10%", optional(scalar(parseGroupMaxUnavailable, identity)), func(g *Group) **Amount { return &g.MaxUnavailable }),
	newKey(groupPrefix+"windows", "['Sat 22:00-02:00']", windowsFormat, func(g *Group) *[]Window { return &g.Windows }),
}, groupSettingsKeys())

// groupSettingsKeys note in the group which of them it sets, since it inherits the others.
func groupSettingsKeys() table[Group] {
	keys := embed(settingsKeys, groupPrefix, func(g *Group) *Settings { return &g.Settings })
	for i, k := range keys {
		name := settingsKeys[i].name
		keys[i].isInherited = func(g *Group) bool { return !g.OwnKeys[name] }
		keys[i].read = func(g *Group, node *yaml.Node) error {
			if g.OwnKeys == nil {
				g.OwnKeys = map[string]bool{}
			}
			g.OwnKeys[name] = true
			return k.read(g, node)
		}
	}
	return keys
}

// inheritSettings completes the settings of each group that has some of its own, once the whole file has been read.
func inheritSettings(r reader[Policy]) error {
	var faults FileErrors
	for i := range r.target.Groups {
		group := &r.target.Groups[i]
		if len(group.OwnKeys) == 0 {
			continue
		}
		for _, k := range settingsKeys {
			if !group.OwnKeys[k.name] {
				k.assign(&group.Settings, &r.target.Settings)
			}
		}
		if dependent := group.Settings.Gates.Prometheus.keyThatNeedsURL(); group.OwnKeys[dependent] && !r.failed[keyURL] && !r.failed["groups"] {
			faults.add(r.keyError(keyURL, r.lines["groups"], fmt.Sprintf("is not set for group %q, whose %s needs it", group.Name, dependent)))
		}
	}
	return faults.orNil()
}

var groupEntries = entries[Group]{
	name: "groups", keys: groupKeys, required: []string{keyGroupName, keyGroupSelector},
	noun: "group", shape: "a name and a selector", check: checkGroupName,
}

func checkGroupName(r reader[Group], earlier []reader[Group]) error {
	for _, other := range earlier {
		if name := r.target.Name; name != "" && strings.EqualFold(name, other.target.Name) {
			return r.keyError(keyGroupName, r.lines[keyGroupName], fmt.Sprintf("%q already names the group on line %d", name, other.lines[keyGroupName]))
		}
	}
	return nil
}

// namePattern does not limit the length, because the compiled pattern would take megabytes with {1,63} in it.
var namePattern = regexp.MustCompile(`^[\pL\pM\pN ._/-]+$`)

// parseName reads the name of a group or of the cluster.
func parseName(text string) (string, error) {
	if !namePattern.MatchString(text) || utf8.RuneCountInString(text) > 63 {
		return "", errors.New("is not a name of up to 63 letters, digits, spaces and . _ / -")
	}
	return text, nil
}

func parseGroupMaxUnavailable(text string) (*Amount, error) {
	amount, err := parseMaxUnavailable(text)
	return &amount, err
}
