package program

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

func TestCommandLine(t *testing.T) {
	for _, test := range []struct {
		name, args, variable, value string
		exit                        int
		want                        string
	}{
		{name: "default", want: "name=nobody"},
		{name: "variable", variable: "ROTA_NODE_NAME", value: "a", want: "name=a"},
		{name: "flag beats variable", args: "--node-name b", variable: "ROTA_NODE_NAME", value: "a", want: "name=b"},
		{name: "flag beats bad variable", args: "--log-format text", variable: "ROTA_LOG_FORMAT", value: "xml", want: "name=nobody"},
		{name: "klog follows the format", args: "--log-format json", want: `"name":"nobody"`},
		{name: "version", args: "--version", want: "demo " + Version()},
		{name: "ROTA_VERSION is not ours", variable: "ROTA_VERSION", value: "1.2.3", want: "name=nobody"},
		{name: "unknown flag", args: "--node", exit: 2, want: "demo: unknown flag: --node (see demo --help)"},
		{name: "control character", args: "--\x1b[2J", exit: 2, want: `--\x1b[2J`},
		{name: "stray argument", args: "a", exit: 2, want: `unexpected argument "a"`},
		{name: "bad variable", variable: "ROTA_LOG_FORMAT", value: "xml", exit: 2, want: `ROTA_LOG_FORMAT: invalid argument "xml"`},
		{name: "failure", args: "--node-name fail", exit: 1, want: "demo: two lines"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.variable != "" {
				t.Setenv(test.variable, test.value)
			}
			var name string
			demo := Program{
				Name:  "demo",
				Flags: func(flags *pflag.FlagSet) { flags.StringVar(&name, "node-name", "nobody", "") },
				Run: func(context.Context) error {
					if name == "fail" {
						return errors.New("two\nlines")
					}
					klog.InfoS("Running", "name", name)
					return nil
				},
			}
			var out strings.Builder
			exit := demo.execute(t.Context(), strings.Fields(test.args), &out, &out)
			if got := out.String(); exit != test.exit || !strings.Contains(got, test.want) || strings.Count(got, "\n") != 1 {
				t.Errorf("exit %d with %q, want exit %d and one line with %q", exit, got, test.exit, test.want)
			}
		})
	}
}

func TestClusterConfig(t *testing.T) {
	const cluster = "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\r\ncontexts: [{name: c, context: {cluster: c}}]\r\n"
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	dir := t.TempDir()
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	good := file("good", "\ufeff"+cluster+"current-context: c\r\n")
	if config, err := ClusterConfig(good); err != nil || config.Host != "https://127.0.0.1:1" {
		t.Errorf("a file saved on Windows gave %v, %v", config, err)
	}

	t.Setenv("KUBECONFIG", good)
	for path, want := range map[string]string{
		"":                           "not running in a pod",
		filepath.Join(dir, "absent"): "no such file",
		file("empty", ""):            "selects no cluster",
		file("no-context", cluster):  "selects no cluster",
		file("broken", "a: ["):       "yaml",
	} {
		if _, err := ClusterConfig(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ClusterConfig(%q) = %v, want an error with %q", path, err, want)
		}
	}
}

func TestProbesTellAliveFromReady(t *testing.T) {
	probes := Probes(func() error { return errors.New("no API") })
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		response := httptest.NewRecorder()
		probes.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		if response.Code != want {
			t.Errorf("%s answered %d, want %d", path, response.Code, want)
		}
	}
}

func TestServeRefusesATakenPort(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	if err := Serve(t.Context(), "listen", other.Listener.Addr().String(), nil); err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("got %v, want an error that names --listen", err)
	}
}
