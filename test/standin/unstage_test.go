package standin_test

import (
	"testing"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

func startStaged(t *testing.T) *standin.Host {
	t.Helper()
	h := start(t, standin.Config{NoLocksmithd: true, DelayedMark: true})
	assert.NoError(t, h.Stage("2.0.0"))
	return h
}

func TestEachStepOfUnstagingDoesOnlyItsPart(t *testing.T) {
	h := startStaged(t)
	l := listen(t, h)
	staged := l.status()

	assert.NoError(t, h.SetGoodRoot())
	assert.Equal(t, "partitions after step 1", table(h), `"1.0.0" P2 T0 true, "2.0.0" P1 T1 false`)
	assert.NoError(t, h.DisableOtherPartition())
	assert.Equal(t, "partitions after step 2", table(h), `"1.0.0" P2 T0 true, "2.0.0" P0 T0 false`)
	assert.Equal(t, "status after step 2", l.status(), staged)

	assert.NoError(t, h.ResetStatus())
	assert.Equal(t, "status after step 3", l.status(), standin.Status{LastChecked: staged.LastChecked, Operation: updateengine.Idle, Version: standin.NoVersion})
	assert.Equal(t, "the daemon's marker exists", exists(h, standin.UpdateCompleted), false)
	assert.Equal(t, "reboot-required exists after step 3", exists(h, standin.RebootRequired), true)
	assert.NoError(t, h.RemoveRebootRequired())
	assert.Equal(t, "reboot-required exists after step 4", exists(h, standin.RebootRequired), false)

	assert.Equal(t, "signals", len(l.heard()), 0)
	assert.NoError(t, h.Boot())
	assert.Equal(t, "version", h.Version(), "1.0.0")
}

func TestANewerVersionArrivesAfterUnstaging(t *testing.T) {
	h := startStaged(t)
	assert.NoError(t, h.Unstage())
	assert.Equal(t, "a second Unstage fails", h.Unstage() != nil, true)
	h.Offer("3.0.0")
	assert.NoError(t, h.Check())
	assert.NoError(t, h.Boot())
	assert.Equal(t, "version", h.Version(), "3.0.0")
}

func TestAResetAloneLeavesTheUpdateFirstUntilANewProcessMarksTheBoot(t *testing.T) {
	h := startStaged(t)
	assert.NoError(t, listen(t, h).call("ResetStatus").Err)
	assert.NoError(t, h.PassMarkDelay())
	assert.Equal(t, "staged after the reset", h.Staged(), "2.0.0")
	assert.NoError(t, h.RestartUpdateEngine())
	assert.Equal(t, "staged after the restart", h.Staged(), "2.0.0")
	assert.NoError(t, h.PassMarkDelay())
	assert.Equal(t, "staged 45 seconds later", h.Staged(), "")
}

func TestACheckAfterAResetAloneOverwritesThePartitionThatIsFirst(t *testing.T) {
	h := startStaged(t)
	assert.NoError(t, h.ResetStatus())
	assert.NoError(t, h.HoldAt(standin.AtDownloading))
	assert.NoError(t, h.Stage("2.0.0"))
	assert.Equal(t, "partitions", table(h), `"1.0.0" P1 T0 true, "" P2 T1 false`)
	assert.NoError(t, h.Boot())
	assert.Equal(t, "partitions after a reboot", table(h), `"1.0.0" P1 T0 true, "" P2 T0 false`)
}
