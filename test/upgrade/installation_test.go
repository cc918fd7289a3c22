//go:build soak

// Package upgrade_test runs the programs of the last release and of this checkout in one lab, and changes between them.
package upgrade_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

type release string

const (
	last    release = "last"
	present release = "present"
)

// installation is a lab whose programs are links, so that each can be changed for another release's. Its manifests are the present ones.
type installation struct {
	*labtest.Story
	t     *testing.T
	links lab.Checkout
}

func install(t *testing.T, r release, options lab.Options) *installation {
	t.Helper()
	i := &installation{t: t, links: lab.Checkout(t.TempDir())}
	assert.NoError(t, os.Symlink(filepath.Join(string(i.checkout()), "deploy"), filepath.Join(string(i.links), "deploy")))
	for _, program := range []lab.Program{lab.Agent, lab.Coordinator, lab.Plugin} {
		i.link(program, r)
	}
	i.Story = labtest.StartFrom(t, i.links, options)
	return i
}

func (i *installation) checkout() lab.Checkout {
	i.t.Helper()
	checkout, err := labtest.Build()
	assert.NoError(i.t, err)
	return checkout
}

// link changes a program in one step, since a host may boot and start its agent at any time.
func (i *installation) link(program lab.Program, r release) {
	i.t.Helper()
	target, link := i.checkout().Path(program), i.links.Path(program)
	if r == last {
		target = labtest.LastRelease(i.t, program)
	}
	assert.NoError(i.t, os.MkdirAll(filepath.Dir(link), 0o755))
	assert.NoError(i.t, os.Symlink(target, link+".new"))
	assert.NoError(i.t, os.Rename(link+".new", link))
}

// change replaces a program, and restarts it wherever it runs.
func (i *installation) change(program lab.Program, r release) {
	i.t.Helper()
	switch i.link(program, r); program {
	case lab.Coordinator:
		i.CrashCoordinator()
	case lab.Agent:
		for _, node := range i.Nodes {
			if !node.Down() {
				i.Must(node.RestartAgent(i.Context()))
			}
		}
	case lab.Plugin:
	}
}
