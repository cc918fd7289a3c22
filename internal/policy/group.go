package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	groupPrefix      = "groups."
	keyGroupName     = groupPrefix + "name"
	keyGroupSelector = groupPrefix + "selector"
)

var groupKeys = table[Group]{
	newKey(keyGroupName, "storage", scalar(parseGroupName, identity), func(g *Group) *string { return &g.Name }),
	newKey(keyGroupSelector, "'pool=storage'", selectorFormat, func(g *Group) *labels.Selector { return &g.Selector }),
	newKey(groupPrefix+"maxUnavailable", "10%", optional(scalar(parseGroupMaxUnavailable, identity)), func(g *Group) **Amount { return &g.MaxUnavailable }),
	newKey(groupPrefix+"windows", "['Sat 22:00-02:00']", windowsFormat, func(g *Group) *[]Window { return &g.Windows }),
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
