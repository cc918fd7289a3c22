package yamldoc_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rota/rota/internal/yamldoc"
)

func TestEmptyDocumentsDoNotCount(t *testing.T) {
	for text, wantRoot := range map[string]bool{
		"":                            false,
		"# a comment\n---\n~\n---\n":  false,
		"a: b":                        true,
		"---\n# a\n---\na: b\n---\n~": true,
	} {
		if root, err := yamldoc.Parse([]byte(text)); err != nil || (root != nil) != wantRoot {
			t.Errorf("%q: got the root %v and the error %v", text, root, err)
		}
	}
}

func TestASecondDocumentAndBadSyntaxAreDifferentErrors(t *testing.T) {
	for _, test := range []struct {
		text, want string
		syntax     bool
	}{
		{"a: b\n---\nc: d", "line 2: a second YAML document", false},
		{"{}\n---\n---\nc: d", "line 3: a second YAML document", false},
		{"a: b\n---\nc: [", "line 3", true},
	} {
		_, err := yamldoc.Parse([]byte(test.text))
		if _, syntax := errors.AsType[yamldoc.SyntaxError](err); err == nil || syntax != test.syntax || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %#v, want %q", test.text, err, test.want)
		}
	}
}
