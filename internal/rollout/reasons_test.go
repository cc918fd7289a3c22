package rollout_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return found
}

func reasons(t *testing.T) []string {
	return matches(`Reason = "(\w+)"`, read(t, "../protocol/reason.go"))
}

func TestRunbookHasOneEntryForEachReason(t *testing.T) {
	entries := matches(`(?m)^### (\w+)$`, read(t, "../../docs/runbook.md"))
	if want := reasons(t); len(want) == 0 || !slices.Equal(entries, want) {
		t.Errorf("the runbook has entries for\n%v, and the reasons are\n%v", entries, want)
	}
}

// The scripts hold each sentence word for word. This keeps any reason from
// going without one, and any sentence from going without a way out.
func TestEachReasonHasAScriptAndAWayOut(t *testing.T) {
	var scripts strings.Builder
	if err := fs.WalkDir(os.DirFS("."), "testdata", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			scripts.WriteString(read(t, path))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	passes := []string{"UpToDate", "Queued", "InProgress", "Restoring"} // with nothing for a person to do
	for _, reason := range reasons(t) {
		sentences := matches(`(?m)^\S+ \w+ (?:BackOff )?`+reason+`(?: \w+)?: (.*)$`, scripts.String())
		wayOut := regexp.MustCompile(`; |\. [A-Z]|until .* is corrected`)
		if len(sentences) == 0 || !slices.Contains(passes, reason) && !slices.ContainsFunc(sentences, wayOut.MatchString) {
			t.Errorf("no script shows %s with its obstacle and then a way out: %q", reason, sentences)
		}
	}
}

// What is particular to an OS belongs in the agent, and reaches the coordinator in a report.
func TestTheCoordinatorNamesNoUpdaterAndNoUnit(t *testing.T) {
	for _, dir := range []string{".", "../coordinator", "../notify"} {
		if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			if found := matches(`(?i)(update-?engine|locksmith|unattended|zincati|\bapt\b|\w\.service\b|\.Updater\b)`, read(t, path)); len(found) > 0 {
				t.Errorf("%s names %q", path, found)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
}
