package standin_test

import (
	"testing"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/standin"
)

func startStaged(t *testing.T) *standin.Host {
	t.Helper()
	h := start(t, standin.Config{NoLocksmithd: true, DelayedMark: true})
	must(t, h.Stage("2.0.0"))
	return h
}

func TestEachStepOfUnstagingDoesOnlyItsPart(t *testing.T) {
	h := startStaged(t)
	l := listen(t, h)
	staged := l.status()

	must(t, h.SetGoodRoot())
	equal(t, "partitions after step 1", table(h), `"1.0.0" P2 T0 true, "2.0.0" P1 T1 false`)
	must(t, h.DisableOtherPartition())
	equal(t, "partitions after step 2", table(h), `"1.0.0" P2 T0 true, "2.0.0" P0 T0 false`)
	equal(t, "status after step 2", l.status(), staged)

	must(t, h.ResetStatus())
	equal(t, "status after step 3", l.status(), standin.Status{LastChecked: staged.LastChecked, Operation: updateengine.Idle, Version: standin.NoVersion})
	equal(t, "the daemon's marker exists", exists(h, standin.UpdateCompleted), false)
	equal(t, "reboot-required exists after step 3", exists(h, standin.RebootRequired), true)
	must(t, h.RemoveRebootRequired())
	equal(t, "reboot-required exists after step 4", exists(h, standin.RebootRequired), false)

	equal(t, "signals", len(l.heard()), 0)
	must(t, h.Boot())
	equal(t, "version", h.Version(), "1.0.0")
}

func TestANewerVersionArrivesAfterUnstaging(t *testing.T) {
	h := startStaged(t)
	must(t, h.Unstage())
	equal(t, "a second Unstage fails", h.Unstage() != nil, true)
	h.Offer("3.0.0")
	must(t, h.Check())
	must(t, h.Boot())
	equal(t, "version", h.Version(), "3.0.0")
}

func TestAResetAloneLeavesTheUpdateFirstUntilANewProcessMarksTheBoot(t *testing.T) {
	h := startStaged(t)
	must(t, listen(t, h).call("ResetStatus").Err)
	must(t, h.PassMarkDelay())
	equal(t, "staged after the reset", h.Staged(), "2.0.0")
	must(t, h.RestartUpdateEngine())
	equal(t, "staged after the restart", h.Staged(), "2.0.0")
	must(t, h.PassMarkDelay())
	equal(t, "staged 45 seconds later", h.Staged(), "")
}

func TestACheckAfterAResetAloneOverwritesThePartitionThatIsFirst(t *testing.T) {
	h := startStaged(t)
	must(t, h.ResetStatus())
	must(t, h.HoldAt(standin.AtDownloading))
	must(t, h.Stage("2.0.0"))
	equal(t, "partitions", table(h), `"1.0.0" P1 T0 true, "" P2 T1 false`)
	must(t, h.Boot())
	equal(t, "partitions after a reboot", table(h), `"1.0.0" P1 T0 true, "" P2 T0 false`)
}
