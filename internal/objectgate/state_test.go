package objectgate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/test/assert"
)

func TestAGenerationCountsOnlyIfItIsANumber(t *testing.T) {
	for observed, want := range map[string]string{`2`: "", `1`: "has changed since its condition Available was set", `"1"`: "", `"6d4b75cb6d"`: "", `null`: ""} {
		var object unstructured.Unstructured
		assert.NoError(t, object.UnmarshalJSON([]byte(`{"kind": "Rollout", "metadata": {"generation": 2},
			"status": {"observedGeneration": `+observed+`, "conditions": [{"type": "Available", "status": "True"}]}}`)))
		assert.Equal(t, observed, unmet(object, policy.WaitFor{Kind: policy.ForCondition, Subject: "Available", Value: "True"}), want)
	}
}

func TestAPathMustGiveAValueForEachMemberOfAList(t *testing.T) {
	var object unstructured.Unstructured
	assert.NoError(t, object.UnmarshalJSON([]byte(`{"kind": "Pool", "status": {"ready": true, "none": [], "grid": [[1], [1, 2]],
		"zones": {"a": {"name": "a", "state": "up", "load": 1}, "b": {"name": "b", "state": "up"}},
		"members": [
			{"name": "a]", "state": "up", "lag": 0, "role": "main", "disks": [{"type": "data", "ok": true}, {"type": "log", "ok": true}]},
			{"name": "b", "state": "up", "role": null, "disks": [{"type": "data", "ok": true}]}]}}`)))
	const partly = " for some member of a list"
	for state, want := range map[string]string{
		`{.status.members[*].state}=up`:                         "",
		`{.status.members[*].disks[*].ok}=true`:                 "",
		`{.status.members[*].disks[?(@.type=="data")].ok}=true`: "",
		`{.status.members[?(@.name=="a]")].lag}=0`:              "",
		`{.status.members[0].lag}=0`:                            "",
		`{.status.zones.*.state}=up`:                            "",
		`{.status.grid[*][0]}=1`:                                "",
		`{..state}=up`:                                          "",
		`{.status.members[*].lag}=0`:                            "has no value at {.status.members[*].lag}" + partly,
		`{.status.members[*].lag}!=9`:                           "has no value at {.status.members[*].lag}" + partly,
		`{.status.members[0:2].lag}`:                            "has no value at {.status.members[0:2].lag}" + partly,
		`{.status.members[*].role}=main`:                        "has no value at {.status.members[*].role}" + partly,
		`{.status.members[?(@.state=="up")].lag}=0`:             `has no value at {.status.members[?(@.state=="up")].lag}` + partly,
		`{.status.members[*].disks[?(@.type=="log")].ok}=true`:  `has no value at {.status.members[*].disks[?(@.type=="log")].ok}` + partly,
		`{.status.zones.*.load}=1`:                              "has no value at {.status.zones.*.load}" + partly,
		`{.status.zones.*.name}=c`:                              `has "a" at {.status.zones.*.name}, and the gate waits for "c"`,
		`{.status.none[*].state}!=down`:                         "has no value at {.status.none[*].state}",
		`{.status.typo}!=down`:                                  "has no value at {.status.typo}",
		`{.status.ready}!=True`:                                 `has "true" at {.status.ready}`,
	} {
		parsed, err := policy.Parse([]byte("gates.objects:\n  resource: pools\n  for: jsonpath=" + state))
		assert.NoError(t, err)
		assert.Equal(t, state, unmet(object, parsed.Settings.Gates.Objects[0].For), want)
	}
}
