package protocol_test

import (
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
)

func hold(value string) map[string]string { return map[string]string{protocol.KeyHold: value} }

func TestAUserAnnotationIsReadFromAnAnnotationOrALabel(t *testing.T) {
	set := func(text string) protocol.UserAnnotation { return protocol.UserAnnotation{Set: true, Text: text} }
	for value, want := range map[string]protocol.UserAnnotation{
		"false": {}, "No": {}, " OFF\n": {}, "0": {}, `"false"`: {}, `' no '`: {},
		"": set(""), "true": set("true"), "not now": set("not now"), `"false`: set(`"false`),
		"\x9b2J":                 set("\uFFFD2J"),
		"new\n\x1b[2Jdisk":       set("new [2Jdisk"),
		strings.Repeat("é", 401): set(strings.Repeat("é", 399) + "…"),
	} {
		annotated, labelled := protocol.ReadUserAnnotation(protocol.KeyHold, hold(value), nil), protocol.ReadUserAnnotation(protocol.KeyHold, nil, hold(value))
		if annotated != want || labelled != want {
			t.Errorf("%q: got %+v and %+v, want %+v", value, annotated, labelled, want)
		}
	}
}

func TestAKeySetAsAnnotationAndLabelCountsIfEitherDoes(t *testing.T) {
	for values, want := range map[[2]string]string{{"one", "two"}: "one", {"false", "two"}: "two", {"one", "false"}: "one"} {
		if got := protocol.ReadUserAnnotation(protocol.KeyHold, hold(values[0]), hold(values[1])); !got.Set || got.Text != want {
			t.Errorf("%q: got %+v, want %q", values, got, want)
		}
	}
	if got := protocol.ReadUserAnnotation(protocol.KeyRequest, hold("true"), hold("true")); got.Set {
		t.Error("a hold was read as a request")
	}
}
