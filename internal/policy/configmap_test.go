package policy_test

import (
	"strings"
	"testing"

	"github.com/rota/rota/internal/policy"
)

func TestAPolicyUnderAnotherKeyIsNamed(t *testing.T) {
	_, err := policy.ParseConfigMap(map[string]string{"fleet.yaml": "maxUnavailable: 2"})
	if err == nil || !strings.Contains(err.Error(), "only fleet.yaml; create it with --from-file=config.yaml=FILE") {
		t.Errorf("got %v, want an error that names the key and the fix", err)
	}
}
