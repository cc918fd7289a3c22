package cluster

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/tools"
)

// nodeFiles turn Debian into a node. Their units are in /usr, as on Flatcar,
// which leaves /etc free for a mask.
//
//go:embed nodefs
var nodeFiles embed.FS

// unwantedUnits would reach for the shared kernel, or only waste time.
var unwantedUnits = []string{
	"systemd-sysctl.service", "systemd-binfmt.service", "systemd-modules-load.service", "systemd-pstore.service",
	"proc-sys-fs-binfmt_misc.automount", "console-getty.service", "cni-dhcp.service", "cni-dhcp.socket",
	"apt-daily.timer", "apt-daily-upgrade.timer", "fstrim.timer", "e2scrub_all.timer", "e2scrub_reap.service",
	"dnf-makecache.timer", "systemd-nsresourced.socket", "systemd-mountfsd.socket",
}

const cniConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam":
  {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}
`

// path is below the node's own directory, which is in memory.
func (n *Node) path(below ...string) string {
	return filepath.Join(append([]string{sandbox.Scratch, n.Name}, below...)...)
}

// install makes the node's disk: the shared root file system under a layer of its own.
func (n *Node) install(ctx context.Context, options Options) error {
	n.nextVersion = standin.DefaultVersion
	logs := filepath.Join(n.cluster.logs, n.Name+"-pods")
	for _, dir := range []string{n.path("work"), n.path("root"), n.path("containerd"), n.path("kubelet"), logs} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	files, err := fs.Sub(nodeFiles, "nodefs")
	if err := errors.Join(err, os.CopyFS(n.path("upper"), files), unix.Mkfifo(n.path("notices"), 0o600)); err != nil {
		return err
	}
	if err := unix.Mount("overlay", n.path("root"), "overlay", 0,
		fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", n.cluster.kit.root(cmp.Or(options.OS, Debian12)), n.path("upper"), n.path("work")),
	); err != nil {
		return fmt.Errorf("mount an overlay: %w", err)
	}

	n.binds = []string{
		// Containers' overlays cannot lie on the node's own.
		"--bind=" + n.path("containerd") + ":/var/lib/containerd",
		"--bind=" + n.path("kubelet") + ":/var/lib/kubelet",
		"--bind=" + n.path("notices") + ":/opt/notices",
		"--bind=" + logs + ":/var/log/pods",
		"--bind-ro=" + n.cluster.kit.guest() + ":" + guestInNode,
		"--bind-ro=" + n.cluster.KubeconfigOf(n.Name) + ":/etc/kubernetes/kubelet.conf",
		"--bind-ro=" + n.cluster.KubeconfigOf(lab.ProxyUser) + ":/etc/kubernetes/proxy.conf",
	}
	for _, tool := range []tools.Tool{tools.Kubelet, tools.Proxy} {
		path, err := tools.Find(ctx, tool)
		if err != nil {
			return err
		}
		n.binds = append(n.binds, "--bind-ro="+path+":/opt/bin/"+string(tool))
	}

	own := map[string]string{
		"/etc/hostname":                   n.Name + "\n",
		"/etc/hosts":                      "127.0.0.1 localhost\n" + n.address() + " " + n.Name + "\n",
		"/etc/resolv.conf":                "",
		"/etc/machine-id":                 strings.ReplaceAll(uuid.NewString(), "-", "") + "\n",
		"/etc/cni/net.d/10-pods.conflist": fmt.Sprintf(cniConfig, n.podSubnet()),
	}
	maps.Copy(own, options.Files)
	for path, content := range own {
		if err := n.writeFile(path, content); err != nil {
			return err
		}
	}
	return n.linkUnits(files)
}

func (n *Node) linkUnits(files fs.FS) error {
	const local = "/etc/systemd/system"
	units, err := fs.Glob(files, "usr/lib/systemd/system/*.service")
	errs := []error{err}
	for _, unit := range units {
		errs = append(errs, os.Symlink("/"+unit, n.path("root", local, "multi-user.target.wants", filepath.Base(unit))))
	}
	for _, unit := range unwantedUnits {
		errs = append(errs, os.Symlink("/dev/null", n.path("root", local, unit)))
	}
	return errors.Join(errs...)
}

// writeFile cannot be led out of the node's root by a link.
func (n *Node) writeFile(path, content string) error {
	root, err := os.OpenRoot(n.path("root"))
	if err != nil {
		return err
	}
	defer root.Close()
	path = strings.TrimPrefix(path, "/")
	return errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.WriteFile(path, []byte(content), 0o644))
}

func (n *Node) removeDisk() error {
	return errors.Join(os.NewSyscallError("umount", unix.Unmount(n.path("root"), unix.MNT_DETACH)), os.RemoveAll(n.path()))
}
