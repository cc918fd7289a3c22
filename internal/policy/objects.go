package policy

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"
)

// An ObjectGate is open while the objects that it picks are all in some state.
type ObjectGate struct {
	// Resource may also be named by its singular, its kind or a short name.
	Resource schema.GroupResource
	// Namespace is empty for all of them. At most one of Name and Selector is set, and with neither the gate picks every object.
	Namespace, Name string
	Selector        labels.Selector
	For             WaitFor
}

// WaitFor is a state of an object, as `kubectl wait --for` takes it.
type WaitFor struct {
	Kind WaitKind
	// Subject is the condition's type, or the JSONPath in braces.
	Subject string
	// Value is the condition's status, or what the JSONPath must give. For a JSONPath, empty means any value.
	Value string
	// Not means that the JSONPath must give another value than that. kubectl has no such form.
	Not bool
}

// WaitKind is the first word of a WaitFor.
type WaitKind string

// The kinds of WaitFor.
const (
	ForCondition WaitKind = "condition"
	ForJSONPath  WaitKind = "jsonpath"
	ForCreate    WaitKind = "create"
	ForDelete    WaitKind = "delete"
)

func (w WaitFor) String() string {
	text := string(w.Kind)
	if w.Subject != "" {
		text += "=" + w.Subject
	}
	if w.Not {
		text += "!"
	}
	if w.Value != "" {
		text += "=" + w.Value
	}
	return text
}

const (
	keyObjects        = "gates.objects"
	objectPrefix      = keyObjects + "."
	keyObjectResource = objectPrefix + "resource"
	keyObjectSelector = objectPrefix + "selector"
	keyObjectFor      = objectPrefix + "for"
)

var objectEntries = entries[ObjectGate]{
	name: keyObjects, required: []string{keyObjectResource, keyObjectFor}, noun: "gate", shape: "the keys resource and for",
	keys: table[ObjectGate]{
		newKey(keyObjectResource, "cephclusters.ceph.rook.io", scalar(parseResource, schema.GroupResource.String), func(g *ObjectGate) *schema.GroupResource { return &g.Resource }),
		newKey(objectPrefix+"namespace", "rook-ceph", optional(scalar(parseNamespace, identity)), func(g *ObjectGate) *string { return &g.Namespace }),
		newKey(objectPrefix+"name", "rook-ceph", optional(scalar(parseObjectName, identity)), func(g *ObjectGate) *string { return &g.Name }),
		newKey(keyObjectSelector, "'app=db'", optional(selectorFormat), func(g *ObjectGate) *labels.Selector { return &g.Selector }),
		newKey(keyObjectFor, "'jsonpath={.status.phase}=Ready'", verbatim(parseWaitFor, WaitFor.String), func(g *ObjectGate) *WaitFor { return &g.For }),
	},
	check: func(r reader[ObjectGate], _ []reader[ObjectGate]) error {
		if r.target.Name != "" && r.target.Selector != nil {
			return r.keyError(keyObjectSelector, r.lines[keyObjectSelector], "cannot be given together with a name, so keep one of them")
		}
		return nil
	},
}

func parseResource(text string) (schema.GroupResource, error) {
	if text = strings.ToLower(text); len(validation.IsDNS1123Subdomain(text)) > 0 {
		return schema.GroupResource{}, errors.New("is not a resource and its group, as `kubectl api-resources -o name` prints them; an object's name goes under the key name")
	}
	return schema.ParseGroupResource(text), nil
}

func parseNamespace(text string) (string, error) {
	if text = strings.ToLower(text); len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("is not a namespace's name; leave the key out for all namespaces")
	}
	return text, nil
}

func parseObjectName(text string) (string, error) {
	if len(content.IsPathSegmentName(text)) > 0 || strings.ContainsAny(text, "*, \t\n") {
		return "", errors.New("is not one object's name; use a selector for several")
	}
	return text, nil
}

// These allow for the quotes that a command line has around the path and the value, since people paste them with it.
var (
	waitWord      = regexp.MustCompile(`(?is)^(?:--for[= ]\s*)?["']?(condition|jsonpath|create|delete)\s*(?:=\s*(.*?))?\s*$`)
	waitCondition = regexp.MustCompile(`^["']?([^\s="'!,;:|&]+)["']?\s*(?:=\s*["']?(\w+))?["']*$`)
	waitJSONPath  = regexp.MustCompile(`^["']?(?:\{\s*([^{}]+?)\s*\}|([\w.\\/-]+))["']?\s*(?:(!?)=\s*([^=].*))?$`)

	straightenQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`, "«", `"`, "»", `"`, "‘", "'", "’", "'", "`", "'")
	// escapedQuote is how a shell needs a quote to be written inside double quotes.
	escapedQuote = regexp.MustCompile(`\\+"`)
	trailingFlag = regexp.MustCompile(`\s--?[A-Za-z][^{}]*$`)
)

func parseWaitFor(text string) (WaitFor, error) {
	text = dropOuterQuotes(escapedQuote.ReplaceAllString(straightenQuotes.Replace(text), `"`))
	if trailingFlag.MatchString(text) {
		return WaitFor{}, errors.New("has a flag of kubectl after the state, so keep only what follows --for")
	}
	word := waitWord.FindStringSubmatch(text)
	if word == nil {
		return WaitFor{}, errors.New("is not condition=TYPE, jsonpath={PATH}=VALUE, create or delete")
	}
	w := WaitFor{Kind: WaitKind(strings.ToLower(word[1]))}
	switch w.Kind {
	case ForCondition:
		parts := waitCondition.FindStringSubmatch(word[2])
		if parts == nil {
			return w, errors.New("is not condition=TYPE or condition=TYPE=STATUS")
		}
		w.Subject, w.Value = parts[1], cmp.Or(parts[2], "True")
	case ForJSONPath:
		parts := waitJSONPath.FindStringSubmatch(word[2])
		if parts == nil || parts[4] != "" && dropQuotes(parts[4]) == "" {
			return w, errors.New("is not jsonpath={PATH}, jsonpath={PATH}=VALUE or jsonpath={PATH}!=VALUE")
		}
		w.Subject, w.Not, w.Value = "{."+strings.TrimPrefix(strings.TrimPrefix(parts[1]+parts[2], "$"), ".")+"}", parts[3] != "", strings.Trim(parts[4], `"' `)
		if w.Not && strings.ContainsAny(w.Value, ",|*") {
			return w, errors.New("has a list or a pattern after !=, which compares with one exact value, so write a gate for each value")
		}
		if err := jsonpath.New("").Parse(w.Subject); err != nil {
			return w, errors.New("has a JSONPath that cannot be read (" + oneLine(err.Error()) + ")")
		}
	case ForCreate, ForDelete:
		if word[2] != "" {
			return w, errors.New("has text after " + string(w.Kind))
		}
	}
	return w, nil
}
