package program

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestConfigFile(t *testing.T) {
	for _, test := range []struct {
		name, file, args, variable string
		exit                       int
		want                       string
	}{
		{name: "key", file: "node-name: a", want: "name=a"},
		{name: "only comments", file: "# node-name: a\n", want: "name=nobody"},
		{name: "saved on Windows", file: "\ufeff---\r\nnode-name: a \r\n", want: "name=a\n"},
		{name: "variable beats file", file: "node-name: a", variable: "b", want: "name=b"},
		{name: "flag beats both", file: "node-name: a", variable: "b", args: "--node-name c", want: "name=c"},
		{name: "unknown key", file: "node_name: a", exit: 2, want: `key "node_name": no such setting`},
		{name: "a file names no other", file: "config: b", exit: 2, want: `key "config": no such setting`},
		{name: "repeated key", file: "node-name: a\nnode-name: b", exit: 2, want: "line 2"},
		{name: "bad value", file: "log-format: xml", exit: 2, want: "use text or json"},
		{name: "list", file: "node-name: [a, b]", exit: 2, want: "one value, in quotes"},
		{name: "number", file: "node-name: 010", exit: 2, want: "one value, in quotes"},
		{name: "not YAML", file: "--node-name=a", exit: 2, want: "line 1"},
		{name: "missing", args: "--config absent", exit: 2, want: "no such file"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "settings")
			if err := os.WriteFile(path, []byte(test.file), 0o600); err != nil {
				t.Fatal(err)
			}
			t.Setenv("ROTA_CONFIG", path)
			t.Setenv("ROTA_NODE_NAME", test.variable)
			var name string
			demo := Program{
				Name: "demo", ConfigFile: true,
				Flags: func(flags *pflag.FlagSet) { flags.StringVar(&name, "node-name", "nobody", "") },
				Run: func(context.Context) error {
					slog.Info("Running", "name", name)
					return nil
				},
			}
			var out strings.Builder
			exit := demo.execute(t.Context(), strings.Fields(test.args), &out, &out)
			if got := out.String(); exit != test.exit || !strings.Contains(got, test.want) {
				t.Errorf("exit %d with %q, want exit %d with %q", exit, got, test.exit, test.want)
			}
		})
	}
}

func TestJournalLinesHaveAPriorityAndNoTime(t *testing.T) {
	for format, want := range map[logFormat]string{
		textLogs: "<6>level=INFO msg=ERROR\n<4>level=WARN msg=b\n<3>level=ERROR msg=c\n",
		jsonLogs: `<6>{"level":"INFO","msg":"ERROR"}` + "\n" + `<4>{"level":"WARN","msg":"b"}` + "\n" + `<3>{"level":"ERROR","msg":"c"}` + "\n",
	} {
		var out strings.Builder
		format.install(&out, true)
		slog.Info("ERROR")
		slog.Warn("b")
		slog.Error("c")
		if out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}
