package standin_test

import (
	"fmt"
	"testing"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

// table gives the running partition and then the other: version, priority, tries and the successful flag.
func table(h *standin.Host) string {
	running, other := h.Partitions()
	describe := func(p standin.Partition) string {
		return fmt.Sprintf("%q P%d T%d %t", p.Version, p.Priority, p.Tries, p.Successful)
	}
	return describe(running) + ", " + describe(other)
}

func TestTheFlagsThroughAnUpdate(t *testing.T) {
	h := start(t, standin.Config{NoLocksmithd: true, DelayedMark: true})
	assert.Equal(t, "as installed", table(h), `"1.0.0" P1 T0 true, "" P0 T0 false`)
	assert.NoError(t, h.Stage("2.0.0"))
	assert.Equal(t, "staged", table(h), `"1.0.0" P1 T0 true, "2.0.0" P2 T1 false`)
	assert.NoError(t, h.Boot())
	assert.Equal(t, "booted", table(h), `"2.0.0" P2 T0 false, "1.0.0" P1 T0 true`)
	assert.Equal(t, "staged version after the boot", h.Staged(), "")
	assert.NoError(t, h.PassMarkDelay())
	assert.Equal(t, "marked", table(h), `"2.0.0" P2 T0 true, "1.0.0" P1 T0 true`)
}

func TestABootIsKeptOnlyIfItWasMarked(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*testing.T, *standin.Host)
		kept      bool
	}{
		"too soon":          {func(*testing.T, *standin.Host) {}, false},
		"after the delay":   {func(t *testing.T, h *standin.Host) { assert.NoError(t, h.PassMarkDelay()) }, true},
		"after a bad check": {func(t *testing.T, h *standin.Host) { h.FailChecks(standin.HTTPError); assert.NoError(t, h.Check()) }, true},
		"a failed mark is not repeated": {func(t *testing.T, h *standin.Host) {
			h.SetFaults(standin.Faults{MarkFails: true})
			assert.NoError(t, h.PassMarkDelay())
			h.SetFaults(standin.Faults{})
			assert.NoError(t, h.Check())
			assert.Equal(t, "the check time is set", h.Status().LastChecked != 0, true)
		}, false},
		"a new process marks again": {func(t *testing.T, h *standin.Host) {
			h.SetFaults(standin.Faults{MarkFails: true})
			assert.NoError(t, h.PassMarkDelay())
			h.SetFaults(standin.Faults{})
			assert.NoError(t, h.RestartUpdateEngine())
			assert.NoError(t, h.PassMarkDelay())
		}, true},
		"a stopped daemon marks nothing": {func(t *testing.T, h *standin.Host) {
			assert.NoError(t, h.StopUnit(standin.UpdateEngine))
			assert.Equal(t, "the timer is gone", h.PassMarkDelay() != nil, true)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, standin.Config{UpdatedFrom: "0.9.0", DelayedMark: true})
			test.meanwhile(t, h)
			assert.Equal(t, "marked", h.Marked(), test.kept)
			assert.NoError(t, h.Boot())
			assert.Equal(t, "version", h.Version(), map[bool]string{true: "1.0.0", false: "0.9.0"}[test.kept])
		})
	}
}

func TestAnOfferOverwritesTheOtherPartitionWhichStillReadsAsGood(t *testing.T) {
	for failure, version := range map[standin.Failure]string{
		standin.HTTPError: "0.9.0", standin.PayloadMissing: "1.0.0", standin.DownloadFails: "", standin.InstallFails: "2.0.0",
	} {
		h := start(t, standin.Config{UpdatedFrom: "0.9.0"})
		h.Offer("2.0.0")
		h.FailChecks(failure)
		assert.NoError(t, h.Check())
		assert.Equal(t, "partitions", table(h), fmt.Sprintf(`"1.0.0" P2 T0 true, %q P1 T0 true`, version))
		assert.Equal(t, "reboot-required exists", exists(h, standin.RebootRequired), false)
	}
}

func TestAHostWithNothingToFallBackOnStaysDown(t *testing.T) {
	for _, failure := range []standin.Failure{standin.DownloadFails, standin.NoFailure} {
		h := start(t, standin.Config{UpdatedFrom: "0.9.0", NoLocksmithd: true, Faults: standin.Faults{MarkFails: true, RollBack: true}})
		h.Offer("2.0.0")
		h.FailChecks(failure)
		assert.NoError(t, h.Check())
		if err := h.Boot(); err == nil || len(h.Reboots()) != 0 {
			t.Errorf("the host came up with the partitions %s", table(h))
		}
	}
}
