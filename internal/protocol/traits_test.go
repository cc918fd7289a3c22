package protocol

import (
	"os"
	"regexp"
	"testing"
)

func TestEachReasonHasARowOfTraits(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1)
	for _, match := range reasons {
		if _, listed := traits[Reason(match[1])]; !listed {
			t.Errorf("%s has no row in traits.go", match[1])
		}
	}
	if len(reasons) != len(traits) {
		t.Errorf("found %d reasons and %d rows", len(reasons), len(traits))
	}
}
