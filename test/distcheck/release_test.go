//go:build distcheck

package distcheck_test

import (
	"archive/zip"
	"cmp"
	"debug/buildinfo"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/tools"
)

const (
	version = "v1.2.3"
	native  = runtime.GOOS + "/" + runtime.GOARCH
)

// A release is a clone in which make dist has run.
type release struct {
	shell
	image string
}

func (r release) file(name string) string { return filepath.Join(r.dir, "dist", name) }

func TestReleaseOfATag(t *testing.T) {
	platforms := strings.Fields(strings.ReplaceAll(cmp.Or(os.Getenv("PLATFORMS"), native), ",", " "))
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer images.Close()
	image := images.Listener.Addr().String() + "/rota:" + version
	t.Setenv("DOCKER_CONFIG", t.TempDir()) // hides the user's registry logins

	o := newOrigin(t)
	o.run("git", "tag", version)
	o.shell = o.with("IMAGE="+image, "PLATFORMS="+strings.Join(platforms, " "))
	r := release{o.clone("022").with("TZ=UTC"), image}
	r.run("make", "dist", "push")
	r.in(r.file("")).run("sha256sum", "--check", "--strict", "checksums.txt")

	t.Log("again, at another time and place, by a builder with other settings")
	other := o.clone("077").with("TZ=Asia/Tokyo", "GOAMD64=v2", "SOURCE_DATE_EPOCH=1")
	other.run("sh", "-c", "umask 077 && make dist DIST=elsewhere")
	assert.Equal(t, "checksums", read(t, other.dir, "elsewhere/checksums.txt"), read(t, r.file("checksums.txt")))

	rendered := r.run(find(t, tools.Helm), "template", r.file("rota-"+version+".tgz"))
	assert.Equal(t, "the chart's uses of "+image, strings.Count(rendered, image), 2)
	assert.Equal(t, "the manifests' uses of "+image, strings.Count(read(t, r.file("rota.yaml")), image), 2)
	for _, platform := range platforms {
		goos, arch, _ := strings.Cut(platform, "/")
		r.expectProgram(r.unpackPlugin(goos, arch), "kubectl-rota", platform)
		if goos == "linux" {
			r.expectPackages(arch)
			r.expectPushed(arch)
		}
	}
}

// expectProgram checks a built program. It runs the program if the platform allows, and otherwise inspects the file.
func (r release) expectProgram(path, name, platform string) {
	r.t.Helper()
	info, err := buildinfo.ReadFile(path)
	assert.NoError(r.t, err)
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	assert.Equal(r.t, "program", info.Path+" for "+settings["GOOS"]+"/"+settings["GOARCH"], module+"/cmd/"+name+" for "+platform)
	if platform == native {
		assert.Equal(r.t, "version", r.run(path, "--version"), name+" "+version)
	}
}

func (r release) unpackPlugin(goos, arch string) (path string) {
	r.t.Helper()
	dir, archive := r.t.TempDir(), r.file("kubectl-rota_"+version+"_"+goos+"_"+arch)
	if goos != "windows" {
		r.run("tar", "-xzf", archive+".tar.gz", "-C", dir)
		return filepath.Join(dir, "kubectl-rota")
	}
	files, err := zip.OpenReader(archive + ".zip")
	assert.NoError(r.t, err)
	defer files.Close()
	assert.NoError(r.t, os.CopyFS(dir, files))
	return filepath.Join(dir, "kubectl-rota.exe")
}

// expectPackages checks the deb and the rpm. It does not install them, because their scripts would talk to this machine's systemd.
func (r release) expectPackages(arch string) {
	r.t.Helper()
	dir, name := r.t.TempDir(), r.file("rota-node-agent_"+version+"_"+arch)
	assert.Equal(r.t, "deb", r.run("dpkg-deb", "--show", "--showformat=${Package} ${Version} ${Architecture}", name+".deb"), "rota-node-agent 1.2.3-1 "+arch)
	r.run("dpkg-deb", "--extract", name+".deb", dir)
	r.expectProgram(filepath.Join(dir, "usr/bin/rota-node-agent"), "node-agent", "linux/"+arch)
	assert.Equal(r.t, "unit", read(r.t, dir, "usr/lib/systemd/system/rota-node-agent.service"), read(r.t, r.dir, "systemd/rota-node-agent.service"))

	const rpmMagic = "\xed\xab\xee\xdb"
	if rpm := read(r.t, name+".rpm"); !strings.HasPrefix(rpm, rpmMagic) || !strings.Contains(rpm, "rota-node-agent-1.2.3-1") {
		r.t.Errorf("%s.rpm is not an rpm of this version", name)
	}
}

// expectPushed pulls the image as a node of that architecture would, and checks that it is the one in dist/.
func (r release) expectPushed(arch string) {
	r.t.Helper()
	tag, err := name.NewTag(r.image)
	assert.NoError(r.t, err)
	pulled, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	assert.NoError(r.t, err)
	archive := r.file("rota-image-" + arch + ".tar")
	if _, err := os.Stat(archive); err != nil { // the first architecture's file has no suffix
		archive = r.file("rota-image.tar")
	}
	saved, err := tarball.ImageFromPath(archive, &tag)
	assert.NoError(r.t, err)
	pulledID, err := pulled.ConfigName()
	assert.NoError(r.t, err)
	savedID, err := saved.ConfigName()
	assert.NoError(r.t, err)
	assert.Equal(r.t, "id of the pushed image", pulledID, savedID)

	dir := r.t.TempDir()
	files, err := io.ReadAll(mutate.Extract(pulled))
	assert.NoError(r.t, err)
	assert.NoError(r.t, os.WriteFile(filepath.Join(dir, "files.tar"), files, 0o600))
	r.in(dir).run("tar", "-xf", "files.tar")
	for _, program := range []string{"node-agent", "coordinator"} {
		r.expectProgram(filepath.Join(dir, program), program, "linux/"+arch)
	}
}

func TestMakeImageAloneGivesTheImageOfTheRelease(t *testing.T) {
	clone := newOrigin(t).clone("022").with("PLATFORMS=" + native)
	clone.run("make", "dist")
	assert.NoError(t, os.Remove(filepath.Join(clone.dir, "dist/rota-image.tar")))
	clone.run("make", "image", "manifests")
	clone.in(filepath.Join(clone.dir, "dist")).run("sha256sum", "--check", "--strict", "checksums.txt")
}
