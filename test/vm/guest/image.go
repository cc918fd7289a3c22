package guest

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/tools"
)

// recipe has the script that turns a new Debian system into the guest, and the files that it adds.
//
//go:embed recipe
var recipe embed.FS

// bootstrapFlags have mmdebstrap make that system, run the script in it, and keep only the script's result.
var bootstrapFlags = []string{
	"--mode=unshare", "--variant=apt", "--format=null",
	"--include=systemd,systemd-sysv,systemd-boot,udev,dbus,kmod,procps,iproute2,iptables,apparmor,initramfs-tools,linux-base,zstd",
	"--include=apt-utils,unattended-upgrades,systemd-container,containerd,runc,containernetworking-plugins",
	"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=force-unsafe-io",
	"--customize-hook=copy-in recipe /",
	`--customize-hook=chroot "$1" sh -eu /recipe/build`,
	"--customize-hook=download /work/image.tar image.tar",
	"trixie", os.DevNull,
}

// Kernels are the releases of the guest's two kernels, as uname -r prints them.
type Kernels struct {
	// Old is installed, and New is in the guest's local repository.
	Old string `json:"old"`
	New string `json:"new"`
}

// An image is the directory in the tools' cache that holds the guest's disk and firmware.
type image string

// findImage names the image after its recipe, so that an old one is never taken for a new.
func findImage() (image, error) {
	cache, err := tools.CacheDir()
	sum := sha256.New()
	fmt.Fprintln(sum, bootstrapFlags)
	err = errors.Join(err, tar.NewWriter(sum).AddFS(recipe))
	return image(filepath.Join(cache, "vm", fmt.Sprintf("image-%x", sum.Sum(nil)[:4]))), err
}

func (i image) path(name string) string { return filepath.Join(string(i), name) }

func (i image) kernels() (kernels Kernels, err error) {
	text, err := os.ReadFile(i.path("kernels.json"))
	if err == nil {
		err = json.Unmarshal(text, &kernels)
	}
	return kernels, err
}

func (i image) cached() bool {
	_, err := os.Stat(string(i))
	return err == nil
}

func (i image) build(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "building the guest's disk in", i)
	if err := os.MkdirAll(filepath.Dir(string(i)), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(string(i)), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	result := filepath.Join(work, "image")
	if err := errors.Join(os.CopyFS(work, recipe), os.Mkdir(result, 0o755)); err != nil {
		return err
	}

	bootstrap := exec.CommandContext(ctx, "mmdebstrap", bootstrapFlags...)
	bootstrap.Dir = work
	// It removes its temporary system when it is interrupted, but not when it is killed.
	bootstrap.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bootstrap.Cancel = func() error { return syscall.Kill(-bootstrap.Process.Pid, syscall.SIGINT) }
	if _, err := command.Output(bootstrap); err != nil {
		return cmp.Or(context.Cause(ctx), err) // its long log says nothing about an interruption
	}
	if _, err := command.Output(exec.CommandContext(ctx, "tar", "-xf", filepath.Join(work, "image.tar"), "-C", result)); err != nil {
		return err
	}
	return os.Rename(result, string(i))
}
