//go:build distcheck

package distcheck_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

// goUser returns a shell whose go command fetches Rota from the origin, and other modules from those
// already downloaded. It has its own module cache, so that the test's commit does not stay in the real one.
func (o origin) goUser() shell {
	o.t.Helper()
	checkout := o.in(o.checkout)
	checkout.run("go", "mod", "download")
	return o.in(o.t.TempDir()).with(
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off",
		"GOPROXY=file://"+checkout.run("go", "env", "GOMODCACHE")+"/cache/download",
		"PATH="+checkout.run("go", "env", "GOROOT")+"/bin:"+os.Getenv("PATH"), "GOTOOLCHAIN=local",
		"GOMODCACHE="+o.t.TempDir(), "GOFLAGS=-trimpath -modcacherw",
	)
}

// pseudoVersion returns the version that Go gives to the origin's untagged commit.
func (o origin) pseudoVersion() string {
	o.t.Helper()
	return o.with("TZ=UTC").run("git", "log", "--abbrev=12", "--date=format-local:%Y%m%d%H%M%S", "--format=v0.0.0-%cd-%h")
}

func TestGoInstallGivesProgramsThatRoll(t *testing.T) {
	o := newOrigin(t)
	clone := lab.Checkout(o.clone("022").dir) // supplies the RBAC manifests; go install fills its bin/
	o.goUser().with("GOBIN="+filepath.Dir(clone.Path(lab.Agent))).run("go", "install", module+"/cmd/...@main")
	for _, program := range []lab.Program{lab.Agent, lab.Coordinator, lab.Plugin} {
		assert.Equal(t, "version", o.run(clone.Path(program), "--version"), string(program)+" "+o.pseudoVersion())
	}

	s := labtest.StartFrom(t, clone, lab.Options{Nodes: 3})
	s.Deploy(workload.App{Name: "web", Replicas: 3, MinAvailable: 2})
	s.Stage(s.Nodes[:2]...)
	s.Run("request", s.Nodes[2].Name)
	s.ExpectRolled(s.Nodes...)
}

func TestProgramOutsideTheModuleUsesThePublicPackages(t *testing.T) {
	user := newOrigin(t).goUser()
	assert.NoError(t, os.CopyFS(user.dir, os.DirFS("testdata/outsider")))
	user.run("go", "mod", "init", "example.com/outsider")
	user.run("go", "get", module+"/pkg/drain@main", module+"/pkg/updateengine@main")
	user.run("go", "build")
	assert.Equal(t, "output", user.run("./outsider", "unix:path="+filepath.Join(user.dir, "no-bus")),
		"evict [shop/web]\nupdate-engine does not answer")
}
