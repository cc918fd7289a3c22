package policy_test

import (
	"encoding/json"
	"testing"

	"github.com/rota/rota/test/assert"
)

func TestATypedValueGivesTheSamePolicyAsACleanOne(t *testing.T) {
	canonical := func(file string) string {
		text, err := json.Marshal(mustParse(t, file))
		assert.NoError(t, err)
		return string(text)
	}
	for typed, clean := range map[string]string{
		"patchWithin: 2 wks":          "patchWithin: 14d",
		"patchWithin: 30 Min":         "patchWithin: 30m",
		"minVersionAge: 30M":          "minVersionAge: 30m",
		"onLate: ignore\u2011windows": "onLate: ignore-windows",
		"onLate: ignore—windows":      "onLate: ignore-windows",
		"notify: [a, b, a]":           "notify: [a, b]",
		"notify: {name: a, kinds: [Roll Started, not updating]}":   "notify: {name: a, kinds: [RollStarted, NotUpdating]}",
		"notify: {name: a, kinds: 'late approval wanted, halted'}": "notify: {name: a, kinds: [Late, ApprovalWanted, Halted]}",
	} {
		assert.Equal(t, typed, canonical(typed), canonical(clean))
	}
}

func TestAnAmbiguousValueIsRefusedWithItsCause(t *testing.T) {
	const group = "groups:\n- name: a\n  selector: a=b\n  "
	for file, cause := range map[string]string{
		"patchWithin: 1M":                     "could be months or minutes",
		"updates.staleAfter: 1 M":             "could be months or minutes",
		"patchWithin: 1 month":                "give days",
		"patchWithin: 1y":                     "give days",
		"drain.waitFor: true":                 "is not a selector of the pods",
		"drain.waitFor: 2h":                   "goes in drain.maxWait",
		"drain.waitFor: [app in (a,b)]":       "put quotes around a selector that has a comma",
		"notify: [a, {name: a, kinds: Late}]": `lists "a" twice`,
		"notify: [{pager: [Late]}]":           "a target has only the keys name, kinds",
		group + "patchWithin: 3d":             "a group has only the keys name, selector, maxUnavailable, windows, settleTime, drain, recovery, gates, hooks",
		group + "timeZone: UTC":               "a group has only the keys",
		group + "gates: {}":                   "line 4: groups.gates: is empty, which switches nothing off",
		group + "<<: {settleTime: 5m}":        "line 4: the merge key",
	} {
		assertRefused(t, file, cause)
	}
}
