package lab_test

// Each story here is of an update that boots, and is bad all the same.

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/tools"
	"github.com/rota/rota/test/workload"
)

// nextVersion gives what `kubectl rota versions` says of the update.
func nextVersion(s *labtest.Story) rollout.VersionReport {
	var document struct{ Versions []rollout.VersionReport }
	s.Must(json.Unmarshal([]byte(s.Run("versions", "-o", "json")), &document))
	return document.Versions[0]
}

func TestFallbackWhileSettlingBlocksTheVersion(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Policy: "{settleTime: 1h, minUptime: 0s, drain: {postDelay: 0s}}"})
	first, next := s.Nodes[0], s.Nodes[1]
	stageInOrder(s, first, next)
	s.AwaitPhase(first, protocol.Settling)

	s.Must(first.FallBack(t.Context(), standin.DefaultVersion))
	s.AwaitReason(next, protocol.VersionBlocked, "node "+first.Name+" rolled back")
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicy))

	s.AwaitOutcome(first, protocol.OutcomeRolledBack)
	s.ExpectNeverCordoned(next)
	assert.Equal(t, "proven", !nextVersion(s).ProvenAt.IsZero(), false)
}

func TestUpdateThatBreaksPodsReachesOneNode(t *testing.T) {
	s := startUnder(t, 4, "maxUnavailable: 3, recovery.timeout: 6s")
	first := s.Nodes[0]
	apps := []workload.App{s.Deploy(workload.App{Name: "web", Replicas: 4, MinAvailable: 3})}
	for i, node := range s.Nodes {
		node.BreakPodsOn(lab.NextVersion)
		apps = append(apps, s.Deploy(on(node, fmt.Sprint("single", i), 1)))
	}

	stageInOrder(s, first, s.Nodes[1:]...)
	for _, node := range s.Nodes {
		s.AwaitReason(node, protocol.VersionBlocked, "node "+first.Name+" did not get a pod of Deployment "+s.Namespace+"/web ready")
		s.ExpectCordoned(node, node == first)
	}
	for _, app := range apps {
		s.Await(func() error { return app.CheckReady(t.Context(), s.Client) })
	}
	s.ExpectRebooted(first)
	assert.Equal(t, "fewest ready pods of web", s.History().FewestReady(apps[0]), 3)
	assert.Equal(t, "nodes on the version", nextVersion(s).Nodes, []string{first.Name})

	// A fixed version gets the cordoned node back, with nobody asking.
	s.Must(first.Host.Stage("4593.2.6"))
	s.AwaitReason(first, protocol.UpToDate)
	s.ExpectCordoned(first, false)
}

func TestNodeThatDiesAfterItsTurnStopsTheRoll(t *testing.T) {
	t.Parallel()
	for name, deleted := range map[string]bool{"within tolerateUnavailable": false, "and is deleted": true} {
		t.Run(name, func(t *testing.T) {
			s := startUnder(t, 2, "tolerateUnavailable: 2")
			first, next := s.Nodes[0], s.Nodes[1]
			s.Stage(first)
			s.ExpectRolled(first)

			s.Must(first.Crash(t.Context()))
			s.AwaitReason(first, protocol.NodeNotReady)
			evidence, goOn := "went NotReady", []string{"unblock", lab.NextVersion}
			if deleted {
				s.Must(s.Client.CoreV1().Nodes().Delete(t.Context(), first.Name, metav1.DeleteOptions{}))
				evidence, goOn = "was deleted", []string{"release", first.Name}
			}
			s.Stage(next)
			s.AwaitReason(next, protocol.VersionSuspect, "node "+first.Name+" "+evidence)
			s.ExpectNeverCordoned(next)
			assert.Equal(t, "suspect", nextVersion(s).Suspect, true)
			assert.Equal(t, "for another cluster", s.Run("versions", "--proven-for", "0s", "-o", "name"), "")

			s.Run(goOn...)
			s.AwaitOutcome(next, protocol.OutcomeRebooted)
		})
	}
}

func TestOtherNodesWaitForTheCanaryGroup(t *testing.T) {
	s := startUnder(t, 2, "canary: {group: canary, soakTime: 2s}, groups: [{name: canary, selector: pool=canary}]")
	canary, storage := s.Nodes[0], s.Nodes[1]
	setPool(s, "canary", canary)
	s.Run("hold", canary.Name)

	s.Stage(canary, storage)
	s.AwaitReason(storage, protocol.Soaking, "canary.group")
	s.ExpectNeverCordoned(storage)

	s.Run("unhold", canary.Name)
	s.ExpectRolled(canary, storage)
	assert.Equal(t, "first down", s.History().Shutdowns()[0].Node, canary.Name)
}

// The commands are those of the manual, with no wait of three days.
func TestStagingsVersionsBecomeProductionsAllowedVersions(t *testing.T) {
	// Both clusters are taken before the other stories start, or one would stand idle until all of those had ended.
	staging, production := labtest.Start(t, lab.Options{Nodes: 1}), labtest.Start(t, lab.Options{Nodes: 1})
	t.Parallel()
	page, err := os.ReadFile("../../docs/versions.md")
	assert.NoError(t, err)
	recipe := strings.ReplaceAll(regexp.MustCompile("(?s)```sh\n(# promote.*?)```").FindStringSubmatch(string(page))[1], "--proven-for 3d", "--proven-for 0s")
	kubectl, err := tools.Find(t.Context(), tools.Kubectl)
	assert.NoError(t, err)
	checkout, _ := labtest.Build()
	dir := t.TempDir()
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "base.yaml"), []byte("settleTime: 0s\nminUptime: 0s\ndrain: {postDelay: 0s}\n"), 0o600))
	promote := func() {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", recipe)
		cmd.Dir, cmd.Env = dir, []string{
			"STAGING=" + staging.Kubeconfig, "PRODUCTION=" + production.Kubeconfig, "HOME=" + dir,
			"PATH=" + strings.Join([]string{filepath.Dir(kubectl), filepath.Dir(checkout.Path(lab.Plugin)), os.Getenv("PATH")}, ":"),
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}

	production.Run("pause")
	promote()
	production.Stage(production.Nodes...)
	production.Await(func() error {
		status, err := production.NodeStatus(t.Context(), production.Nodes[0].Name)
		if err == nil && (len(status.OtherReasons) == 0 || status.OtherReasons[0].Reason != protocol.VersionNotAllowed) {
			return fmt.Errorf("the node's other reasons are %v", status.OtherReasons)
		}
		return err
	})
	production.Run("resume")
	production.AwaitReason(production.Nodes[0], protocol.VersionNotAllowed, lab.NextVersion)

	staging.Stage(staging.Nodes...)
	staging.ExpectRolled(staging.Nodes...)
	staging.AwaitReason(staging.Nodes[0], protocol.UpToDate)
	assert.Equal(t, "proven for an hour", staging.Run("versions", "--proven-for", "1h", "-o", "name"), "")
	promote()
	production.ExpectRolled(production.Nodes...)
}
