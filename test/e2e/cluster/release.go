package cluster

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/lab"
)

// A Release is a version for which Prepare runs `make dist`. Those files are all that a test has of Rota.
type Release string

// The releases.
const (
	Current Release = "v1.0.0" // every node has its image
	Next    Release = "v1.0.1" // a test must import its image
)

// Image is the name that the release's chart and manifests use.
func (r Release) Image() string { return "localhost/rota:" + string(r) }

// ImageArchive is a path in a node.
func (r Release) ImageArchive() string { return path.Join(guestInNode, string(r), "rota-image.tar") }

// Deb is a path in a node.
func (r Release) Deb() string {
	return path.Join(guestInNode, string(r), "rota-node-agent_"+string(r)+"_"+runtime.GOARCH+".deb")
}

// Manifests is the path of the release's rota.yaml.
func (c *Cluster) Manifests(r Release) string { return filepath.Join(c.kit.dist(r), "rota.yaml") }

// Chart is the path of the release's Helm chart.
func (c *Cluster) Chart(r Release) string {
	return filepath.Join(c.kit.dist(r), "rota-"+string(r)+".tgz")
}

func (k kit) dist(r Release) string { return filepath.Join(k.guest(), string(r)) }

// buildReleases also puts the current plugin where kubectl finds it, and the current image where nodes do.
func (k kit) buildReleases(ctx context.Context, checkout lab.Checkout) error {
	for _, r := range []Release{Current, Next} {
		if _, err := command.Output(exec.CommandContext(ctx, "make", "-C", string(checkout), "dist",
			"VERSION="+string(r), "IMAGE="+r.Image(), "PLATFORMS=linux/"+runtime.GOARCH, "DIST="+k.dist(r))); err != nil {
			return err
		}
	}
	plugin := filepath.Join(k.dist(Current), "kubectl-rota_"+string(Current)+"_linux_"+runtime.GOARCH+".tar.gz")
	if _, err := command.Output(exec.CommandContext(ctx, "tar", "-xzf", plugin, "-C", k.guest(), string(lab.Plugin))); err != nil {
		return err
	}
	return os.Symlink(Current.ImageArchive(), filepath.Join(k.guest(), "rota.tar"))
}
