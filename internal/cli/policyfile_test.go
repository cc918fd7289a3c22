package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rota/rota/test/assert"
)

func checkConfig(t *testing.T, text string) transcript {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	assert.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return run(t, "check-config", path)
}

func TestCheckConfigReadsTheConfigMapAsKeptInGit(t *testing.T) {
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: rota-system}\n---\n"
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: rota-config\ndata:\n  config.yaml: |\n"
	checkConfig(t, configMap+"    settleTime: 7m\n").prints("settleTime: 7m")
	checkConfig(t, namespace+configMap+"    paused: true\n    settleTime: soon\n").fails("line 12: settleTime")
	checkConfig(t, namespace).fails("0 of them are a ConfigMap rota-config")
}

func TestCheckConfigListsEveryFault(t *testing.T) {
	checkConfig(t, "paused: maybe\ncolour: red\ndrain:\n  timeout: 0s\nminUptime: 5\n").fails("line 1: paused", "line 2: unknown key", "line 4: drain.timeout", "line 5: minUptime")
}
