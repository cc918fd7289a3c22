//go:build distcheck

// Package distcheck_test gets Rota as its users do: from a repository, with make,
// go install or kubectl. It needs the network only for modules and tools.
package distcheck_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/tools"
)

const module = "github.com/rota/rota"

func TestMain(m *testing.M) { labtest.Main(m) }

// A shell runs commands that must succeed.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) in(dir string) shell { return shell{s.t, dir, s.env} }

func (s shell) with(env ...string) shell { return shell{s.t, s.dir, slices.Concat(s.env, env)} }

func (s shell) run(command ...string) string {
	s.t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(s.t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = s.dir, &complaints
	cmd.Env = append(cmd.Environ(), s.env...)
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return strings.TrimSpace(string(out))
}

// An origin stands in for the repository on GitHub. Its one commit, on main, is
// the working tree, so that a change is tested before it is committed.
type origin struct {
	// In this shell, git redirects Rota's GitHub URL to the origin, and can reach nothing else.
	shell
	checkout string
}

func newOrigin(t *testing.T) origin {
	t.Helper()
	for _, program := range []string{"git", "make", "tar", "sha256sum", "dpkg-deb"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%s is missing: install your system's package for it", program)
		}
	}
	checkout, err := lab.FindCheckout(t.Context())
	assert.NoError(t, err)
	// Do not inherit the variables that are exported by the make that runs this test.
	for _, variable := range []string{"VERSION", "IMAGE", "DIST", "MAKEFLAGS"} {
		t.Setenv(variable, "")
		assert.NoError(t, os.Unsetenv(variable))
	}
	dir, config := t.TempDir(), filepath.Join(t.TempDir(), "gitconfig")
	o := origin{shell{t, dir, []string{
		"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOWORK=off", // as make builds, to share its compiled packages
	}}, string(checkout)}
	o.run("git", "config", "--global", "url.file://"+dir+".insteadOf", "https://"+module)
	o.run("git", "config", "--global", "user.name", "Test")
	o.run("git", "config", "--global", "user.email", "test@example.com")
	o.run("git", "init", "--bare", "--initial-branch=main")
	tree := o.in(o.checkout).with("GIT_DIR="+dir, "GIT_WORK_TREE="+o.checkout)
	tree.run("git", "add", "--all")
	tree.run("git", "commit", "--message=The working tree")
	return o
}

// clone returns a shell in a fresh clone.
func (o origin) clone(umask string) shell {
	o.t.Helper()
	clone := o.in(o.t.TempDir())
	clone.run("sh", "-c", `umask "$0" && git clone "$1" .`, umask, "https://"+module)
	return clone
}

func find(t *testing.T, tool tools.Tool) string {
	t.Helper()
	path, err := tools.Find(t.Context(), tool)
	assert.NoError(t, err)
	return path
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	assert.NoError(t, err)
	return string(content)
}
