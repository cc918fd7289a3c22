package policy_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/internal/policy"
)

func TestAGroupOverridesSettingsKeyByKey(t *testing.T) {
	p := mustParse(t, `
groups:
  - name: storage
    selector: pool=storage
    SettleTime: 10m
    drain: {timeout: 2h, skipSelector: ""}
    gates.prometheus.alerts: ^Ceph
    gates: {objects: [{resource: cephclusters.ceph.rook.io, for: condition=Ready}]}
    hooks: {beforeDrain: []}
  - {name: plain, selector: pool=plain}
drain: {maxWait: 3h, skipSelector: app=cache}
gates.prometheus.url: http://prometheus
hooks: {beforeDrain: example.com/before, afterReboot: example.com/after}
`)
	assertReadsBack(t, p)
	storage := p.SettingsOf(labels.Set{"pool": "storage"})
	if storage.SettleTime != 10*time.Minute || storage.Drain.Timeout != 2*time.Hour || storage.Gates.Prometheus.Alerts == nil || len(storage.Gates.Objects) != 1 {
		t.Errorf("the group lacks its own values: %+v", storage)
	}
	if storage.Drain.SkipSelector != nil || len(storage.Hooks.BeforeDrain) != 0 {
		t.Errorf("the group's empty values do not switch the policy's off: %+v", storage)
	}
	if storage.Drain.MaxWait != 3*time.Hour || storage.Drain.OnTimeout != policy.BackOut || storage.Gates.Prometheus.URL == "" || len(storage.Hooks.AfterReboot) != 1 {
		t.Errorf("the group lacks the policy's values: %+v", storage)
	}
	for _, pool := range []string{"plain", "none"} {
		if got := p.SettingsOf(labels.Set{"pool": pool}); got != &p.Settings || got.Drain.Timeout != 15*time.Minute {
			t.Errorf("pool %s has the settings %+v", pool, got)
		}
	}
}

func TestAGroupsSettingsAreCheckedLikeThePolicys(t *testing.T) {
	const group = "groups:\n- name: a\n  selector: a\n  "
	assertRefused(t, group+"drain: {timeout: soon}", `line 4: groups.drain.timeout: "soon"`)
	assertRefused(t, group+"drain: {timout: 1m}", `the nearest known key is groups.drain.timeout, as in "drain: {timeout: 15m}"`)
	assertRefused(t, group+"gates.prometheus.alerts: A", `gates.prometheus.url: is not set for group "a", whose gates.prometheus.alerts needs it`)
	if checkSchema(t, group+"drain: {noRoom: maybe}") == nil {
		t.Error("the schema accepts a wrong choice in a group")
	}
}
