package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/internal/yamldoc"
)

const (
	maxGroups = 100

	groupPrefix      = "groups."
	keyGroupName     = groupPrefix + "name"
	keyGroupSelector = groupPrefix + "selector"
)

var requiredGroupKeys = []string{keyGroupName, keyGroupSelector}

var groupKeys = table[Group]{
	newKey(keyGroupName, "storage", scalar(parseGroupName, identity), func(g *Group) *string { return &g.Name }),
	newKey(keyGroupSelector, "'pool=storage'", selectorFormat, func(g *Group) *labels.Selector { return &g.Selector }),
	newKey(groupPrefix+"maxUnavailable", "10%", optional(scalar(parseGroupMaxUnavailable, identity)), func(g *Group) **Amount { return &g.MaxUnavailable }),
	newKey(groupPrefix+"windows", "['Sat 22:00-02:00']", windowsFormat, func(g *Group) *[]Window { return &g.Windows }),
}

var groupsFormat = format[[]Group]{
	read: readGroups,
	write: func(groups []Group) any {
		written := make([]map[string]any, len(groups))
		for i := range groups {
			written[i] = groupKeys.canonical(&groups[i], groupPrefix)
		}
		return written
	},
}

func readGroups(node *yaml.Node) ([]Group, error) {
	if isBlank(node) {
		return nil, nil
	}
	var groups []Group
	var faults FileErrors
	nameLines := map[string]int{}
	for _, item := range itemsOf(node) {
		if len(groups) == maxGroups {
			return nil, valueError{item.Line, fmt.Sprintf("has over %d entries, which is the limit", maxGroups)}
		}
		if yamldoc.Resolve(item).Kind != yaml.MappingNode {
			return nil, valueError{item.Line, "each group must be a mapping with a name and a selector"}
		}
		var group Group
		r := newReader(groupKeys, &group)
		if err := r.readMapping(groupPrefix, yamldoc.Resolve(item)); err != nil {
			faults.add(err)
			groups = append(groups, group) // so that it counts towards the limit
			continue
		}
		for _, required := range requiredGroupKeys {
			if _, set := r.lines[required]; !set {
				faults.add(r.keyError(required, item.Line, "is missing from this group"))
			}
		}
		name, line := strings.ToLower(group.Name), r.lines[keyGroupName]
		if first, taken := nameLines[name]; taken && name != "" {
			faults.add(r.keyError(keyGroupName, line, fmt.Sprintf("%q already names the group on line %d", group.Name, first)))
		}
		nameLines[name] = line
		groups = append(groups, group)
	}
	return groups, faults.orNil()
}

// groupName does not limit the length, because the compiled pattern would take megabytes with {1,63} in it.
var groupName = regexp.MustCompile(`^[\pL\pM\pN ._/-]+$`)

func parseGroupName(text string) (string, error) {
	if !groupName.MatchString(text) || utf8.RuneCountInString(text) > 63 {
		return "", errors.New("is not a name of up to 63 letters, digits, spaces and . _ / -")
	}
	return text, nil
}

func parseGroupMaxUnavailable(text string) (*Amount, error) {
	amount, err := parseMaxUnavailable(text)
	return &amount, err
}
