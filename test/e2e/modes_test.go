//go:build e2e

package e2e_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
)

const (
	laterVersion   = "9999.0.0"
	record         = "/var/lib/rota/masked.json"
	recordOfAMask  = `{"format":1,"units":["locksmithd.service"]}`
	firstBootStamp = "/var/lib/rota-first-boot.done"
)

// firstBootUnit takes the one unit out of a snippet in any of the three formats.
func firstBootUnit(t *testing.T, format string) (name, text string) {
	t.Helper()
	type unit struct{ Name, Contents, Content, Manifest string }
	var snippet struct{ Systemd, CoreOS, Spec struct{ Units, Hooks []unit } }
	assert.NoError(t, yaml.Unmarshal([]byte(shipped(t, "first-boot."+format+".yaml")), &snippet))
	u := append(append(snippet.Systemd.Units, snippet.CoreOS.Units...), snippet.Spec.Hooks...)[0]
	return u.Name, u.Contents + u.Content + u.Manifest
}

func (s *story) label(node *cluster.Node, mode protocol.Mode) {
	s.t.Helper()
	s.kubectl("label", "node", "--overwrite", node.Name, protocol.KeyManaged+"="+string(mode))
}

func (s *story) awaitUnit(node *cluster.Node, unit protocol.Unit, load, active string) {
	s.t.Helper()
	s.Await(func() error { return s.checkUnit(node, unit, load, active) })
}

func TestHeldFromFirstBootThenFrozenThenRestored(t *testing.T) {
	name, text := firstBootUnit(t, "butane")
	s := start(t, cluster.Options{Nodes: 1, Files: map[string]string{
		localUnits + name: text,
		localUnits + "multi-user.target.d/enable.conf": "[Unit]\nWants=" + name + "\n",
	}})
	node := s.Nodes[0]
	s.verify(node, name)
	s.awaitUnit(node, protocol.Unit(name), "loaded", "active")
	s.Must(s.checkLocksmithd(node, "masked", "inactive"))
	assert.Equal(t, "locksmithd has run", s.locksmithdHasRun(node), false)
	assert.Equal(t, "record", s.run(node, "cat", record), recordOfAMask)

	t.Log("frozen, over an update that was staged before Rota came")
	s.write(node, "/usr/local/sbin/cgpt", "#!/bin/sh\nexit 127\n") // so that the agent must wait for a sign of the mark
	s.run(node, "chmod", "+x", "/usr/local/sbin/cgpt")
	s.stage(node)
	s.apply(cluster.Current)
	s.label(node, protocol.ModeFrozen)
	s.awaitReason(node, protocol.Frozen, "wants a reboot")
	s.expectUntouched(node)
	s.kubectl("rota", "request", node.Name)
	s.awaitReboots(node, 1)
	s.awaitReason(node, protocol.Frozen, "mark this boot good")
	s.Must(s.checkUnit(node, protocol.UpdateEngine, "loaded", "active"))
	s.run(node, "busctl", "call", "com.coreos.update1", "/", "test.Control", "FinishCheck")
	s.awaitUnit(node, protocol.UpdateEngine, "masked", "inactive")
	s.awaitReason(node, protocol.Frozen, "Updates are off")

	t.Log("still frozen after a reboot")
	s.kubectl("rota", "request", node.Name)
	s.awaitReboots(node, 2)
	s.awaitOutcome(node, protocol.OutcomeRebooted)
	s.awaitReason(node, protocol.Frozen, "Updates are off")
	assert.Equal(t, "update-engine's journal", s.run(node, "journalctl", "--quiet", "--boot", "--unit="+string(protocol.UpdateEngine)), "")
	s.Must(s.checkLocksmithd(node, "masked", "inactive"))
	s.Must(s.checkUnit(node, protocol.UpdateEngine, "masked", "inactive"))

	t.Log("restored, with nothing staged")
	s.label(node, protocol.ModeRestore)
	s.awaitReason(node, protocol.Restored, "")
	s.Must(s.checkUnit(node, protocol.UpdateEngine, "loaded", "active"))
	s.Must(s.checkLocksmithd(node, "loaded", "active"))

	t.Log("restored over a staged update")
	s.kubectl("annotate", "node", node.Name, protocol.KeyHold+"=test")
	s.label(node, protocol.ModeManaged)
	s.awaitUnit(node, protocol.Locksmithd, "masked", "inactive")
	s.Must(node.Stage(s.Context(), laterVersion))
	s.awaitReason(node, protocol.Held, "")
	s.label(node, protocol.ModeRestore)
	s.awaitReason(node, protocol.Restored, "")
	s.Must(s.checkLocksmithd(node, "loaded", "inactive"))
	s.Must(s.History().CheckWentDown(node.Name, node.Name))

	t.Log("the first-boot unit does not take it back")
	s.run(node, "systemd-run", "systemctl", "reboot")
	s.awaitReboots(node, 3)
	s.expectVersion(node, laterVersion)
	s.awaitUnit(node, protocol.Locksmithd, "loaded", "active")
	s.Must(s.checkUnit(node, protocol.Unit(name), "loaded", "inactive"))
}

// cloud-init and kops start their unit on a host whose locksmithd is running.
func TestLateFirstBootUnitsRecordOnlyTheirOwnMask(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 1})
	node := s.Nodes[0]
	for _, format := range []string{"cloud-config", "kops"} {
		name, text := firstBootUnit(t, format)
		s.write(node, localUnits+name, text)
		s.verify(node, name)
		unmask := func() {
			s.run(node, "systemctl", "unmask", string(protocol.Locksmithd))
			s.run(node, "systemctl", "start", string(protocol.Locksmithd))
			s.run(node, "rm", "--force", record)
		}

		s.run(node, "systemctl", "mask", "--now", string(protocol.Locksmithd))
		s.run(node, "systemctl", "restart", name)
		assert.Equal(t, format+": files after an admin's mask", s.run(node, "ls", "/var/lib/rota"), "")
		unmask()

		s.run(node, "rm", firstBootStamp)
		s.run(node, "systemctl", "restart", name)
		s.Must(s.checkLocksmithd(node, "masked", "inactive"))
		assert.Equal(t, format+": record", s.run(node, "cat", record), recordOfAMask)

		unmask()
		s.run(node, "systemctl", "restart", name)
		s.Must(s.checkLocksmithd(node, "loaded", "active"))
		s.run(node, "rm", firstBootStamp)
	}
}
