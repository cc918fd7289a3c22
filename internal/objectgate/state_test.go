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
