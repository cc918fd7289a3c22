package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/tools"
)

// The images that every node has, beside Rota's. No registry is in reach.
const (
	AppImage   = "localhost/app:e2e" // listens on port 8080
	pauseImage = "localhost/pause:e2e"
)

// rootRecipe is how mmdebstrap builds the nodes' root file system.
var rootRecipe = []string{
	"--mode=root", "--variant=minbase",
	"--include=systemd,systemd-sysv,dbus,procps,iptables,iproute2,containerd,runc,containernetworking-plugins",
	"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=force-unsafe-io",
	"bookworm",
}

// A kit is the cache directory that holds what nodes are made of.
type kit string

func findKit() (kit, error) {
	cache, err := tools.CacheDir()
	return kit(filepath.Join(cache, "e2e")), err
}

// root changes with the recipe, so that an old one is never taken for a new.
func (k kit) root() string {
	sum := sha256.Sum256([]byte(strings.Join(rootRecipe, " ")))
	return filepath.Join(string(k), fmt.Sprintf("root-%x", sum[:4]))
}

const guestInNode = "/opt/e2e"

// guest is built anew for each run. Nodes see it as guestInNode.
func (k kit) guest() string { return filepath.Join(string(k), "guest") }

// Prepare does all that is slow or needs the network.
func Prepare(ctx context.Context) error {
	k, err := findKit()
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(k.guest()), os.MkdirAll(k.guest(), 0o755)); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return k.buildGuest(ctx) })
	group.Go(func() error {
		for _, tool := range []tools.Tool{
			tools.Etcd, tools.APIServer, tools.ControllerManager, tools.Scheduler, tools.Kubectl, tools.Helm, tools.Kubelet, tools.Proxy,
		} {
			if _, err := tools.Find(ctx, tool); err != nil {
				return err
			}
		}
		return nil
	})
	if err = installPackages(ctx); err == nil {
		err = k.buildRoot(ctx)
	}
	return errors.Join(err, group.Wait())
}

func installPackages(ctx context.Context) error {
	var missing []string
	for program, pkg := range map[string]string{"mmdebstrap": "mmdebstrap", "systemd-nspawn": "systemd-container", "ip": "iproute2"} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, pkg)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	fmt.Fprintln(os.Stderr, "installing", missing, "with apt-get")
	_, stale := output(exec.CommandContext(ctx, "apt-get", "update")) // one dead source fails it, so the install decides
	// Not under ctx: a killed dpkg leaves the machine's packages in need of repair.
	install := exec.Command("apt-get", append([]string{"install", "--yes", "--no-install-recommends"}, missing...)...)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if _, err := output(install); err != nil {
		return fmt.Errorf("install the packages %v yourself: %w", missing, errors.Join(err, stale))
	}
	return nil
}

func (k kit) buildRoot(ctx context.Context) error {
	if _, err := os.Stat(k.root()); err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "building the nodes' root file system in", k.root())
	partial := filepath.Join(string(k), "partial")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if _, err := output(sandbox.Contain(ctx, append(append([]string{"mmdebstrap"}, rootRecipe...), partial)...)); err != nil {
		return err
	}
	return os.Rename(partial, k.root())
}

func (k kit) buildGuest(ctx context.Context) error {
	checkout, err := lab.FindCheckout(ctx)
	if err != nil {
		return err
	}
	if err := k.buildReleases(ctx, checkout); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-C", string(checkout), "-trimpath", "-ldflags=-s",
		"-o", k.guest(), "./test/e2e/guest/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return err
	}
	return errors.Join(k.writeIdlerImage(pauseImage), k.writeIdlerImage(AppImage, ":8080"))
}

func (k kit) writeIdlerImage(ref string, args ...string) error {
	program, err := os.ReadFile(filepath.Join(k.guest(), "idler"))
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	if err := errors.Join(files.AddFS(fstest.MapFS{"idler": {Data: program, Mode: 0o755}}), files.Close()); err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: append([]string{"/idler"}, args...)},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer)); err != nil {
		return err
	}
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(filepath.Join(k.guest(), filepath.Base(ref)+".tar"), tag, image)
}

// output returns what the command printed. An error carries that and its complaints.
func output(cmd *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &complaints)
	}
	return strings.TrimSpace(string(out)), err
}
