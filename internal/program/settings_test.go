package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"github.com/rota/rota/test/assert"
)

const defaults = "check= sentinel=/default root=/ unit=false;"

// runAgent runs a program with flags like the agent's. It returns their values, or the error message.
func runAgent(t *testing.T, args ...string) string {
	t.Helper()
	var check, sentinel, root string
	var unit bool
	var out strings.Builder
	exit := Program{
		Name: "demo", ConfigFile: true,
		Flags: func(flags *pflag.FlagSet) {
			flags.StringVar(&check, "check-command", "", "")
			OptionalStringVar(flags, &sentinel, "sentinel", "/default", "a path")
			flags.StringVar(&root, "host-root", "/", "help text such as empty for none has no effect")
			flags.BoolVar(&unit, "host-unit", false, "")
		},
		Run: func(context.Context) error {
			if strings.Count(check, "'")%2 == 1 {
				return SettingError{Flag: "check-command", Err: errors.New("it has an open quote")}
			}
			_, err := fmt.Fprintf(&out, "check=%s sentinel=%s root=%s unit=%t;", check, sentinel, root, unit)
			return err
		},
	}.execute(t.Context(), args, &out, &out)
	if refused := strings.HasPrefix(out.String(), "demo: "); refused != (exit == 2) || strings.Contains(out.String(), "secret") {
		t.Errorf("exit %d with %q", exit, &out)
	}
	return out.String()
}

func wantFromFiles(t *testing.T, wants map[string]string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings")
	for content, want := range wants {
		assert.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		if got := runAgent(t, "--config", path); !strings.Contains(got, want) {
			t.Errorf("%.80q: got %q, want %q", content, got, want)
		}
	}
}

func inUTF16(t *testing.T, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	assert.NoError(t, err)
	return encoded
}

func TestFilesKeepTheirMeaning(t *testing.T) {
	wantFromFiles(t, map[string]string{
		"":                                      defaults,
		"---\n{}\n---\n# the end\n":             defaults,
		"host-root:\nhost-unit: ~\nlog-format:": defaults,
		"Check-Command: a ! b # why! \nHOST-UNIT: True":       "check=a ! b sentinel=/default root=/ unit=true",
		"check-command: >-\n  ! a: \"\\b\" #b":                `check=! a: "\b" #b sentinel`,
		"check-command: '! a'":                                "check=! a sentinel",
		"check-command: False":                                "check=false sentinel",
		"check-command: !!str 010\nsentinel: !!binary L2E=":   "check=010 sentinel=/a ",
		"sentinel: &a /a\nhost-root: *a":                      "sentinel=/a root=/a ",
		"<<: {sentinel: /a, host-root: /a}\nhost-root: /b":    "sentinel=/a root=/b ",
		`{"sentinel": "", "host-unit": "1"}`:                  "sentinel= root=/ unit=true",
		inUTF16(t, "check-command: é\r\nhost-unit: true\r\n"): "check=é sentinel=/default root=/ unit=true",
	})
}

func TestAFileGivesWhatWasMeant(t *testing.T) {
	wantFromFiles(t, map[string]string{
		"sentinel:":                     "sentinel= ",
		"sentinel: null":                "sentinel= ",
		"host-unit: yes":                "unit=true",
		"host-unit: On":                 "unit=true",
		"host-unit: 1":                  "unit=true",
		"host-unit: no":                 "unit=false",
		"---\n# a\n---\nsentinel: /a\n": "sentinel=/a ",
	})
}

func TestAFileThatWouldBeMisreadIsRefused(t *testing.T) {
	const tag = `key "check-command": YAML takes the "!"`
	wantFromFiles(t, map[string]string{
		"\ncheck-command: ! a secret":               "line 2: " + tag,
		"check-command: !a secret":                  tag,
		"check-command: !":                          tag,
		"check-command: !!a secret":                 `line 1: key "check-command": YAML`,
		"check-command: &a\n  !\ta secret":          tag,
		"{check-command: ! a secret}":               tag,
		"<<: {check-command: ! a secret}":           tag,
		inUTF16(t, "check-command: ! a secret\r\n"): tag,
		"sentinel: /a\n---\ncheck-command: secret":  "line 2: a second YAML document",
		"sentinel: /a\nSentinel: /b":                "line 2: this key is already set on line 1",
		strings.Repeat("a:\n", 50_000):              "line 2: this key is already set on line 1",
		"checkCommand: secret":                      "no such setting; write check-command",
		"--host-unit: true":                         "no such setting; write host-unit",
		"sentinal:":                                 `line 1: key "sentinal": no such setting`,
		"check-command:a secret: b":                 `key "check-command": no such setting`,
		"check-command=secret":                      "line 1: expected a key",
		"sentinel: /a\nhost-unit:\u00a0true":        "line 2 has a Markdown fence or a no-break space",
		"```yaml\nsentinel: /a\n```":                "line 1 has a Markdown fence",
		"host-unit: maybe":                          "use true or false",
		"check-command: [ -e /secret ]":             "one value, in quotes",
		`check-command: "grep \bsecret"`:            "control character",
		"\n" + `check-command: "grep \.secret"`:     "line 2: found unknown escape",
		"check-command: sh -c 'grep #secret /f'":    `line 1: key "check-command": it has an open quote; YAML has cut this value at " #"`,
		"&a {<<: *a}":                               "contains itself",
	})
}

func TestVariablesAndFlagsAreReadLikeTheFile(t *testing.T) {
	for setting, want := range map[string]string{
		"ROTA_SENTINEL=":             "sentinel= ",
		"ROTA_HOST_ROOT=":            defaults,
		"ROTA_HOST_UNIT=":            defaults,
		"ROTA_SOMETHING_ELSE=a":      defaults,
		"ROTA_HOST_UNIT=Yes\r":       "unit=true",
		"ROTA_CHECK_COMMAND=! a #b":  "check=! a #b ",
		"ROTA_CHECK_COMMAND='secret": "ROTA_CHECK_COMMAND: it has an open quote",
		"ROTA_CHECK-COMMAND=secret":  defaults,
		"rota_sentinel=/a":           defaults,
		"--host-unit=on":             "unit=true",
		"--check-command='secret":    "--check-command: it has an open quote",
	} {
		t.Run(setting, func(t *testing.T) {
			args := []string{setting}
			if name, value, _ := strings.Cut(setting, "="); !strings.HasPrefix(name, "--") {
				args = nil
				t.Setenv(name, value)
			}
			if got := runAgent(t, args...); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAConfigThatIsNoPlainFileIsReadOrRefusedQuickly(t *testing.T) {
	before := readTimeout
	t.Cleanup(func() { readTimeout = before })
	readTimeout = time.Second
	dir := t.TempDir()
	silent := filepath.Join(dir, "fifo")
	assert.NoError(t, unix.Mkfifo(silent, 0o600))
	pipe, writer, err := os.Pipe()
	assert.NoError(t, err)
	defer pipe.Close()
	_, err = writer.WriteString("sentinel: /a")
	assert.NoError(t, errors.Join(err, writer.Close()))
	for path, want := range map[string]string{
		"/dev/zero":                       "over the limit",
		"/dev/null":                       defaults,
		dir:                               "is a directory); name the YAML file",
		silent:                            "a pipe that nothing writes to",
		fmt.Sprint("/dev/fd/", pipe.Fd()): "sentinel=/a ",
	} {
		if got := runAgent(t, "--config", path); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
