package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/e2e/images"
	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/tools"
)

// AppImage is on every node, for workloads.
const AppImage = images.App

// OS is a release of Debian that a node can run.
type OS string

// Debian12 is the default, and is dressed as Flatcar. Debian13 is too, but also has the other hosts' real updaters, for a test to set up.
const (
	Debian12 OS = "bookworm"
	Debian13 OS = "trixie"
)

// recipe is how mmdebstrap builds the root file system.
func (o OS) recipe() []string {
	packages := "systemd,systemd-sysv,dbus,procps,iptables,iproute2,containerd,runc,containernetworking-plugins"
	if o == Debian13 {
		packages += ",ostree,ostree-boot,socat,systemd-container,dnf,dnf-plugins-core,rpm,zypper,cgpt"
	}
	return []string{
		"--mode=root", "--variant=minbase", "--include=" + packages,
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=force-unsafe-io",
		string(o),
	}
}

// A kit is the cache directory that holds what nodes are made of.
type kit string

func findKit() (kit, error) {
	cache, err := tools.CacheDir()
	return kit(filepath.Join(cache, "e2e")), err
}

// root changes with the recipe, so that an old one is never taken for a new.
func (k kit) root(system OS) string {
	sum := sha256.Sum256([]byte(strings.Join(system.recipe(), " ")))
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
		group.Go(func() error { return k.buildRoot(ctx, Debian12) })
		group.Go(func() error { return k.buildRoot(ctx, Debian13) })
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
	_, stale := command.Output(exec.CommandContext(ctx, "apt-get", "update")) // one dead source fails it, so the install decides
	// Not under ctx: a killed dpkg leaves the machine's packages in need of repair.
	install := exec.Command("apt-get", append([]string{"install", "--yes", "--no-install-recommends"}, missing...)...)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if _, err := command.Output(install); err != nil {
		return fmt.Errorf("install the packages %v yourself: %w", missing, errors.Join(err, stale))
	}
	return nil
}

func (k kit) buildRoot(ctx context.Context, system OS) error {
	if _, err := os.Stat(k.root(system)); err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "building the nodes' root file system in", k.root(system))
	partial := filepath.Join(string(k), "partial-"+string(system))
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if _, err := command.Output(sandbox.Contain(ctx, append(append([]string{"mmdebstrap"}, system.recipe()...), partial)...)); err != nil {
		return err
	}
	return os.Rename(partial, k.root(system))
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
	if _, err := command.Output(build); err != nil {
		return err
	}
	return images.Write(filepath.Join(k.guest(), "idler"), k.guest())
}
