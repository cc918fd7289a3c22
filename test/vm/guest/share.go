package guest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/tools"
)

// fillShare puts in dir all that differs from run to run. QEMU shows it to the
// guest as a read-only FAT disk, which is mounted at /opt/share.
func fillShare(ctx context.Context, dir string, checkout lab.Checkout, plane *lab.ControlPlane) error {
	kubelet, err := tools.Find(ctx, tools.Kubelet)
	if err != nil {
		return err
	}
	archives, err := filepath.Glob(filepath.Join(built(checkout), "*.tar"))
	errs := []error{
		err,
		os.WriteFile(filepath.Join(dir, "api.env"), []byte("API="+strings.TrimPrefix(plane.Config.Host, "https://")+"\n"), 0o644),
		os.Symlink(plane.KubeconfigOf(Name), filepath.Join(dir, "kubelet.conf")),
	}
	for _, path := range append(archives, kubelet, checkout.Path(lab.Agent),
		filepath.Join(string(checkout), "systemd", "rota-node-agent.service"),
		filepath.Join(string(checkout), "systemd", "node-agent.yaml"),
	) {
		errs = append(errs, os.Symlink(path, filepath.Join(dir, filepath.Base(path))))
	}
	return errors.Join(errs...)
}
