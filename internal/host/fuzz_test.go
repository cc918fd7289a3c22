package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/mutate"
)

func (r Root) with(t *testing.T, hostPath, content string) Root {
	t.Helper()
	path := filepath.Join(string(r), hostPath)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
	return r
}

func storedRecord(t testing.TB) string {
	content, err := os.ReadFile("../protocol/testdata/format-1/masked.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAStoredRecordIsReadWithOrWithoutNewerFields(t *testing.T) {
	for _, content := range []string{storedRecord(t), strings.Replace(storedRecord(t), "{", `{"fromANewerRelease":[{}],`, 1)} {
		got, err := Root(t.TempDir()).with(t, recordPath, content).Masked()
		if err != nil || !slices.Equal(got, Masked{protocol.Locksmithd, protocol.UpdateEngine}) {
			t.Errorf("%s: got %v, %v", content, got, err)
		}
	}
}

func TestAStoredRecordKeepsItsOtherChangesWhenAMaskComesAndGoes(t *testing.T) {
	stored, err := os.ReadFile("../protocol/testdata/format-1/masked-with-changes.json")
	root := Root(t.TempDir()).with(t, recordPath, string(stored))
	err = errors.Join(err, root.record(protocol.Locksmithd, true), root.record(protocol.Locksmithd, false))
	if after, readErr := root.read(recordPath); err != nil || readErr != nil || after != string(stored) {
		t.Errorf("got %s, with the errors %v and %v", after, err, readErr)
	}
}

func TestAnOversizedFileIsRefused(t *testing.T) {
	padding := strings.Repeat("\n", 1<<20)
	root := Root(t.TempDir()).with(t, "/etc/os-release", "ID=flatcar"+padding).with(t, recordPath, storedRecord(t)+padding)
	_, releaseErr := root.Release()
	_, recordErr := root.Masked()
	for _, err := range []error{releaseErr, recordErr} {
		if err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzRecordIsAddedToOrLeftAlone(f *testing.F) {
	mutate.Seed(f, storedRecord(f), `{"format":2,"units":{}}`, "\ufeff"+`{"format":1}`, strings.Repeat("[", 10_001))
	root := Root(f.TempDir())
	f.Fuzz(func(t *testing.T, content string) {
		const unit = "another.service"
		before, unreadable := root.with(t, recordPath, content).Masked()
		err := root.record(unit, true)
		if unreadable != nil {
			if left, _ := root.read(recordPath); !errors.Is(err, ErrRecord) || left != content {
				t.Errorf("an unreadable record became %q, with error %v", left, err)
			}
			return
		}
		if !before.Has(unit) {
			before = append(before, unit)
		}
		if after, readErr := root.Masked(); err != nil || readErr != nil || !slices.Equal(after, before) {
			t.Errorf("got %q, %v, %v, want %q", after, err, readErr, before)
		}
	})
}

func FuzzOSRelease(f *testing.F) {
	mutate.Seed(f, "ID=flatcar\nVERSION_ID='1010.5.0+2016-05-27-1832'\n", "\ufeffID=\"debian\" # c\r\nVERSION_ID=\"12 (bookworm)\"", "ID=$(a)`b`\nVERSION_ID=2>1;(\\")
	root := Root(f.TempDir())
	f.Fuzz(func(t *testing.T, content string) {
		got, err := root.with(t, "/etc/os-release", content).Release()
		if err != nil || got.OS == "" || strings.ContainsFunc(got.OS+string(got.Version), unicode.IsControl) {
			t.Fatalf("got %q, %v", got, err)
		}
		// Whatever comes before, a later line that is quoted as os-release asks has the last word.
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace
		content += fmt.Sprintf("\nID=\"%s\"\nVERSION_ID=\"%s\"\n", quote(got.OS), quote(string(got.Version)))
		if again, err := root.with(t, "/etc/os-release", content).Release(); err != nil || again != got {
			t.Errorf("%q reads back as %q, %v", got, again, err)
		}
	})
}
