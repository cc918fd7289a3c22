package guest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/e2e/images"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/tools"
)

// built is the directory of the images and the manifests, which each run builds anew.
func built(checkout lab.Checkout) string { return filepath.Join(string(checkout), "dist", "vm") }

// Manifests is the path of the rota.yaml whose image the guest has.
func Manifests(checkout lab.Checkout) string { return filepath.Join(built(checkout), "rota.yaml") }

// Prepare does all that is slow or needs the network.
func Prepare(ctx context.Context) error {
	disk, err := findImage()
	if err != nil {
		return err
	}
	needs := checkMachine()
	if !disk.cached() {
		needs = errors.Join(needs, checkBuilder())
	}
	if needs != nil {
		return needs
	}
	group, ctx := errgroup.WithContext(ctx)
	if !disk.cached() {
		group.Go(func() error { return disk.build(ctx) })
	}
	group.Go(func() error { return buildPrograms(ctx) })
	for _, tool := range []tools.Tool{tools.Etcd, tools.APIServer, tools.ControllerManager, tools.Scheduler, tools.Kubectl, tools.Kubelet} {
		group.Go(func() error {
			_, err := tools.Find(ctx, tool)
			return err
		})
	}
	return group.Wait()
}

func buildPrograms(ctx context.Context) error {
	checkout, err := lab.FindCheckout(ctx)
	if err != nil {
		return err
	}
	dir := built(checkout)
	if _, err := command.Output(exec.CommandContext(ctx, "make", "-C", string(checkout), "image", "manifests",
		"IMAGE=localhost/rota:vm", "DIST="+dir)); err != nil {
		return err
	}
	idler := filepath.Join(dir, "idler")
	build := exec.CommandContext(ctx, "go", "build", "-C", string(checkout), "-trimpath", "-ldflags=-s", "-o", idler, "./test/e2e/guest/idler")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := command.Output(build); err != nil {
		return err
	}
	return images.Write(idler, dir)
}
