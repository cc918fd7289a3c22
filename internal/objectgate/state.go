package objectgate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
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
	query := jsonpath.New("").AllowMissingKeys(true)
	err := query.Parse(wanted.Subject)
	var results [][]reflect.Value
	if err == nil {
		results, err = query.FindResults(object.Object)
	}
	found := slices.DeleteFunc(slices.Concat(results...), func(value reflect.Value) bool { return value.Interface() == nil })
	if err != nil || len(found) == 0 {
		return "has no value at " + wanted.Subject
	}
	for _, value := range found {
		switch kind, text := reflect.ValueOf(value.Interface()).Kind(), strings.TrimSpace(fmt.Sprint(value.Interface())); {
		case wanted.Value == "":
		case kind == reflect.Map || kind == reflect.Slice:
			return "has a list or a mapping at " + wanted.Subject + ", which cannot be compared with a value"
		case wanted.Not && text == wanted.Value:
			return fmt.Sprintf("has %q at %s", wanted.Value, wanted.Subject)
		case !wanted.Not && text != wanted.Value:
			return fmt.Sprintf("has %q at %s, and the gate waits for %q", protocol.CleanTo(text, maxQuoted), wanted.Subject, wanted.Value)
		}
	}
	return ""
}
