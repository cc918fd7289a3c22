package host

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

const (
	ostreeStaged = "/run/ostree/staged-deployment"
	// ostreeLock is how rpm-ostree locked a deployment before ostree 2023.8. `ostree admin status` does not show that lock.
	ostreeLock = "/run/ostree/staged-deployment-locked"

	// OstreeBootComplete fails in a boot that follows a shutdown in which the staged deployment could not be finalized.
	OstreeBootComplete protocol.Unit = "ostree-boot-complete.service"
)

// DeploymentID is a deployment's checksum and serial number, as `ostree admin status` prints them.
type DeploymentID string

// Deployment is one bootable version of an ostree host.
type Deployment struct {
	ID      DeploymentID
	Version protocol.Version
	Booted  bool
	// Staged means that the boot loader does not know the deployment yet. ostree finalizes it during a clean shutdown.
	Staged bool
	// Locked means that the deployment is staged, and that a reboot would discard it instead of applying it.
	Locked bool
}

// Ostree is the state of a host that boots with ostree, such as Fedora CoreOS or a bootc image.
type Ostree struct {
	// Deployments are in boot order. Exactly one is booted.
	Deployments []Deployment
	// RpmOstreeStages and RpmOstreeReboots say what the job rpm-ostreed-automatic does when it runs.
	RpmOstreeStages, RpmOstreeReboots bool
	Bootc                             BootcCommand
	// Zincati is nil if zincati's metrics cannot be read, as when it does not run.
	Zincati *Zincati
}

// Booted is the running deployment.
func (o Ostree) Booted() Deployment {
	return o.Deployments[slices.IndexFunc(o.Deployments, func(d Deployment) bool { return d.Booted })]
}

// Next is the deployment that comes first in the boot order, or zero if that is the running one.
func (o Ostree) Next() Deployment {
	if o.Deployments[0].Booted {
		return Deployment{}
	}
	return o.Deployments[0]
}

// ostreeScript also reads the metadata of each deployment that came from a container image, since only that names its version.
// rpm-ostree puts the packages that an admin adds in a commit of their own, whose parent is the image.
const ostreeScript = `status=$(ostree admin status 2>&1); code=$?
said() { printf '%s\n' "$status"; return $code; }
part status said
show() { ostree show --repo=/ostree/repo --print-metadata-key="$1" "$2"; }
image() {
  if show rpmostree.clientlayer "$1" >/dev/null 2>&1; then set -- "$1^"; fi
  show ostree.manifest-digest "$1" && show ostree.container.image-config "$1"
}
for commit in $(said | sed -n 's/^[* ] [^ ]* \([0-9a-f]\{64\}\)\..*/\1/p'); do part "$commit" image "$commit"; done
part lock test -e ` + ostreeLock + `
part rpm-ostree cat /etc/rpm-ostreed.conf
` + bootcScript + zincatiScript

func readOstree(ctx context.Context, root Root, bus Bus) (*Ostree, error) {
	found, err := runScript(ctx, root, bus, "reads ostree's deployments", ostreeScript)
	if err != nil {
		return nil, err
	}
	return parseOstree(found)
}

var (
	deploymentLine = regexp.MustCompile(`^([* ]) \S+ (([0-9a-f]{64})\.\d+)(.*)`)
	imageDigest    = regexp.MustCompile(`^'sha256:([0-9a-f]{64})'`)
	// imageLabel allows for the backslashes that ostree adds if the image's configuration has both kinds of quote.
	imageLabel = regexp.MustCompile(`"org\.opencontainers\.image\.version\\?":\s*\\?"([^"\\]+)`)
)

func parseOstree(found parts) (*Ostree, error) {
	status := found["status"]
	if status.status != 0 {
		return nil, status.err("`ostree admin status`")
	}
	policy := parseAssignments(found["rpm-ostree"].text)["AutomaticUpdatePolicy"]
	o := &Ostree{
		RpmOstreeStages: slices.Contains([]string{"stage", "ex-stage", "apply"}, policy), RpmOstreeReboots: policy == "apply",
		Bootc: parseBootcCommand(found), Zincati: parseZincati(found),
	}
	for line := range strings.Lines(status.text) {
		if match := deploymentLine.FindStringSubmatch(line); match != nil {
			staged, locked := strings.Contains(match[4], "(staged)"), strings.Contains(match[4], "(finalization locked)")
			o.Deployments = append(o.Deployments, Deployment{
				ID: DeploymentID(match[2]), Version: imageVersion(match[3], found[match[3]].text), Booted: match[1] == "*",
				Staged: staged || locked, Locked: locked || staged && found["lock"].status == 0,
			})
		} else if version, named := strings.CutPrefix(line, "    Version: "); named && len(o.Deployments) > 0 {
			last := &o.Deployments[len(o.Deployments)-1]
			last.Version = cmp.Or(protocol.ParseVersion(version), last.Version)
		}
	}
	if !slices.ContainsFunc(o.Deployments, func(d Deployment) bool { return d.Booted }) {
		return nil, errors.New("`ostree admin status` lists no booted deployment on the host")
	}
	return o, nil
}

// imageVersion names a commit that has no version of its own. It goes by the container image
// that the commit came from, whose digest is the same on every host, or else by its checksum.
func imageVersion(checksum, metadata string) protocol.Version {
	var label protocol.Version
	if match := imageLabel.FindStringSubmatch(metadata); match != nil {
		label = protocol.ParseVersion(match[1])
	}
	if match := imageDigest.FindStringSubmatch(metadata); match != nil {
		checksum = match[1]
	}
	return protocol.BuildOf(label, checksum)
}

// expectNext ends a script unless the deployment in its first argument still comes first, and is not the booted one.
const expectNext = `next=$(ostree admin status | grep -E '^[* ] [^ ]+ [0-9a-f]{64}\.' | head -n 1)
case "$next " in "  "*" $1 "*) ;; *) echo "deployment $1 is no longer first in the boot order"; exit 1 ;; esac
`

// Unlock lets the next reboot apply a staged deployment. It fails if that deployment is no longer the staged one.
func Unlock(ctx context.Context, root Root, bus Bus, unlocked Unlocked) error {
	if err := root.editRecord(func(record *Record) { record.Unlocked = unlocked }); err != nil {
		return err
	}
	return change(ctx, root, bus, "unlocks the staged deployment", expectNext+
		`case $next in *"(finalization locked)"*) ostree admin lock-finalization --unlock ;; esac
rm -f `+ostreeLock, string(unlocked.Deployment))
}

// Relock undoes Unlock. With no deployment, it only clears the record, since what was unlocked has gone.
func Relock(ctx context.Context, root Root, bus Bus, deployment DeploymentID) error {
	if deployment != "" {
		// The file alone locks a deployment, in releases of ostree that lack the command too.
		if err := change(ctx, root, bus, "locks the staged deployment again", expectNext+"ostree admin lock-finalization || touch "+ostreeLock, string(deployment)); err != nil {
			return err
		}
	}
	return root.editRecord(func(record *Record) { record.Unlocked = Unlocked{} })
}

// UnstageDeployment removes the deployment that the next boot would run. ostree does that atomically, and refuses to remove the booted one.
func UnstageDeployment(ctx context.Context, root Root, bus Bus, unstaged Unstaged, deployment DeploymentID) error {
	if err := root.editRecord(func(record *Record) { record.Unstaged = unstaged }); err != nil {
		return err
	}
	return change(ctx, root, bus, "removes the blocked deployment", expectNext+"ostree admin undeploy 0", string(deployment))
}
