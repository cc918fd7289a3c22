package objectgate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// maxQuoted limits what a message quotes of an object, which anyone who can edit that object chooses.
const maxQuoted = 80

// unmet finishes a sentence about an object that is not in the wanted state. It is empty for one that is.
func unmet(object unstructured.Unstructured, wanted policy.WaitFor) string {
	switch wanted.Kind {
	case policy.ForDelete:
		return "still exists"
	case policy.ForCondition:
		return unmetCondition(object, wanted)
	case policy.ForJSONPath:
		return unmetJSONPath(object, wanted)
	case policy.ForCreate:
	}
	return ""
}

// unmetCondition does not believe a condition from before the object's last change, as kubectl does not.
func unmetCondition(object unstructured.Unstructured, wanted policy.WaitFor) string {
	var parsed struct {
		Status struct {
			ObservedGeneration json.RawMessage
			Conditions         []struct {
				Type, Status       string
				ObservedGeneration json.RawMessage
			}
		}
	}
	if text, err := object.MarshalJSON(); err != nil || json.Unmarshal(text, &parsed) != nil {
		return "has a status without the usual list of conditions, so its gate needs a jsonpath"
	}
	for _, condition := range parsed.Status.Conditions {
		// Some controllers, such as that of Argo Rollouts, store the generation as text, which kubectl ignores too.
		observed, err := strconv.ParseInt(cmp.Or(string(condition.ObservedGeneration), string(parsed.Status.ObservedGeneration)), 10, 64)
		switch {
		case !strings.EqualFold(condition.Type, wanted.Subject):
		case err == nil && observed < object.GetGeneration():
			return fmt.Sprintf("has changed since its condition %s was set", wanted.Subject)
		case !strings.EqualFold(condition.Status, wanted.Value):
			return fmt.Sprintf("has the condition %s=%s, and the gate waits for %s", wanted.Subject, protocol.CleanTo(condition.Status, maxQuoted), wanted.Value)
		default:
			return ""
		}
	}
	return "has no condition " + wanted.Subject
}

// unmetJSONPath requires that the path gives something, even with Not, so that a mistyped one never leaves a gate open.
func unmetJSONPath(object unstructured.Unstructured, wanted policy.WaitFor) string {
	found := []reflect.Value{reflect.ValueOf(object.Object)}
	for _, step := range steps(wanted.Subject) {
		members := found
		found = nil
		for _, member := range members {
			values := valuesAt(member, step)
			if len(values) == 0 && len(members) > 1 {
				return "has no value at " + wanted.Subject + " for some member of a list"
			} else if len(values) == 0 {
				return "has no value at " + wanted.Subject
			}
			found = append(found, values...)
		}
	}
	// The members of a mapping come in no fixed order, and the message must be the same at each try.
	slices.SortFunc(found, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, value := range found {
		switch kind, text := reflect.ValueOf(value.Interface()).Kind(), strings.TrimSpace(fmt.Sprint(value.Interface())); {
		case wanted.Value == "":
		case kind == reflect.Map || kind == reflect.Slice:
			return "has a list or a mapping at " + wanted.Subject + ", which cannot be compared with a value"
		case wanted.Not && strings.EqualFold(text, wanted.Value): // or the wrong case would leave the gate open for good
			return fmt.Sprintf("has %q at %s", text, wanted.Subject)
		case !wanted.Not && text != wanted.Value:
			return fmt.Sprintf("has %q at %s, and the gate waits for %q", protocol.CleanTo(text, maxQuoted), wanted.Subject, wanted.Value)
		}
	}
	return ""
}

// selection matches a part of a JSONPath that may pick several members: a filter, any other brackets, or a wildcard.
var selection = regexp.MustCompile(`\[\?\((?:"[^"]*"|'[^']*'|[^)])*\)\]|\[[^\]]*\]|\.\*`)

// steps cuts a JSONPath after each selection, so that the rest can be tried on each member by itself.
// Given the whole path, client-go silently skips a member that lacks a field.
func steps(path string) (parts []string) {
	path = strings.Trim(path, "{}")
	for path != "" {
		end := len(path)
		if at := selection.FindStringIndex(path); at != nil {
			end = at[1]
		}
		parts, path = append(parts, "{"+path[:end]+"}"), path[end:]
	}
	return parts
}

// valuesAt returns what a path gives. It returns nothing if the path cannot be followed, or gives a null.
func valuesAt(data reflect.Value, path string) []reflect.Value {
	query := jsonpath.New("").AllowMissingKeys(true)
	if query.Parse(path) != nil {
		return nil
	}
	results, err := query.FindResults(data.Interface())
	values := slices.Concat(results...)
	if err != nil || slices.ContainsFunc(values, func(value reflect.Value) bool { return value.Interface() == nil }) {
		return nil
	}
	return values
}
