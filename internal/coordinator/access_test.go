package coordinator

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
)

// The lab runs under the shipped RBAC, which shows that it is enough. This
// shows that the start-up check asks for all of it but the Secrets and the history, and for no more.
func TestShippedRBACIsWhatIsChecked(t *testing.T) {
	secrets := slices.Concat(
		may("get", "", "secrets", protocol.DefaultNamespace, protocol.PrometheusSecret),
		may("list watch", "", "secrets", protocol.DefaultNamespace, protocol.NotifySecret))
	ofHistory := may("list", "", "configmaps", protocol.DefaultNamespace, "")
	for page := range history.Pages {
		ofHistory = append(ofHistory, may("update", "", "configmaps", protocol.DefaultNamespace, history.PageName(page))...)
	}
	for path, needs := range map[string][]permission{
		"../../deploy/coordinator/rbac.yaml": slices.Concat(coordinatorNeeds(protocol.DefaultNamespace), secrets, ofHistory),
		"../../deploy/daemonset/rbac.yaml":   agentNeeds,
	} {
		if diff := cmp.Diff(spelled(needs), spelled(granted(t, path))); diff != "" {
			t.Errorf("%s (-checked +granted):\n%s", path, diff)
		}
	}
}

func spelled(permissions []permission) (lines []string) {
	for _, p := range permissions {
		lines = append(lines, p.Namespace+": "+p.String())
	}
	slices.Sort(lines)
	return lines
}

func granted(t *testing.T, path string) (permissions []permission) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var role rbacv1.Role
		if err := decoder.Decode(&role); errors.Is(err, io.EOF) {
			return permissions
		} else if err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			names := rule.ResourceNames
			if len(names) == 0 {
				names = []string{""}
			}
			for _, resource := range rule.Resources {
				for _, name := range names {
					permissions = append(permissions, may(strings.Join(rule.Verbs, " "), strings.Join(rule.APIGroups, "+"), resource, role.Namespace, name)...)
				}
			}
		}
	}
}
