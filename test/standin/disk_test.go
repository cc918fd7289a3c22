package standin_test

import (
	"fmt"
	"testing"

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
	equal(t, "as installed", table(h), `"1.0.0" P1 T0 true, "" P0 T0 false`)
	must(t, h.Stage("2.0.0"))
	equal(t, "staged", table(h), `"1.0.0" P1 T0 true, "2.0.0" P2 T1 false`)
	must(t, h.Boot())
	equal(t, "booted", table(h), `"2.0.0" P2 T0 false, "1.0.0" P1 T0 true`)
	equal(t, "staged version after the boot", h.Staged(), "")
	must(t, h.PassMarkDelay())
	equal(t, "marked", table(h), `"2.0.0" P2 T0 true, "1.0.0" P1 T0 true`)
}

func TestABootIsKeptOnlyIfItWasMarked(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*testing.T, *standin.Host)
		kept      bool
	}{
		"too soon":          {func(*testing.T, *standin.Host) {}, false},
		"after the delay":   {func(t *testing.T, h *standin.Host) { must(t, h.PassMarkDelay()) }, true},
		"after a bad check": {func(t *testing.T, h *standin.Host) { h.FailChecks(standin.HTTPError); must(t, h.Check()) }, true},
		"a failed mark is not repeated": {func(t *testing.T, h *standin.Host) {
			h.SetFaults(standin.Faults{MarkFails: true})
			must(t, h.PassMarkDelay())
			h.SetFaults(standin.Faults{})
			must(t, h.Check())
			equal(t, "the check time is set", h.Status().LastChecked != 0, true)
		}, false},
		"a new process marks again": {func(t *testing.T, h *standin.Host) {
			h.SetFaults(standin.Faults{MarkFails: true})
			must(t, h.PassMarkDelay())
			h.SetFaults(standin.Faults{})
			must(t, h.RestartUpdateEngine())
			must(t, h.PassMarkDelay())
		}, true},
		"a stopped daemon marks nothing": {func(t *testing.T, h *standin.Host) {
			must(t, h.StopUnit(standin.UpdateEngine))
			equal(t, "the timer is gone", h.PassMarkDelay() != nil, true)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, standin.Config{UpdatedFrom: "0.9.0", DelayedMark: true})
			test.meanwhile(t, h)
			equal(t, "marked", h.Marked(), test.kept)
			must(t, h.Boot())
			equal(t, "version", h.Version(), map[bool]string{true: "1.0.0", false: "0.9.0"}[test.kept])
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
		must(t, h.Check())
		equal(t, "partitions", table(h), fmt.Sprintf(`"1.0.0" P2 T0 true, %q P1 T0 true`, version))
		equal(t, "reboot-required exists", exists(h, standin.RebootRequired), false)
	}
}

func TestAHostWithNothingToFallBackOnStaysDown(t *testing.T) {
	for _, failure := range []standin.Failure{standin.DownloadFails, standin.NoFailure} {
		h := start(t, standin.Config{UpdatedFrom: "0.9.0", NoLocksmithd: true, Faults: standin.Faults{MarkFails: true, RollBack: true}})
		h.Offer("2.0.0")
		h.FailChecks(failure)
		must(t, h.Check())
		if err := h.Boot(); err == nil || len(h.Reboots()) != 0 {
			t.Errorf("the host came up with the partitions %s", table(h))
		}
	}
}
