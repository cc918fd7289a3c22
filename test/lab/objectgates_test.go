package lab_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rota/rota/internal/objectgate"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/tools"
)

// realKubectl runs kubectl as the administrator, with this on its standard input.
func realKubectl(s *labtest.Story, input string, args ...string) error {
	path, err := tools.Find(s.Context(), tools.Kubectl)
	s.Must(err)
	cmd := exec.CommandContext(context.WithoutCancel(s.Context()), path, append(args, "--kubeconfig", s.Kubeconfig, "--cache-dir=")...)
	cmd.Stdin = strings.NewReader("---\n" + input) // or kubectl would take a leading brace for JSON
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %s: %w: %s", args, err, out)
	}
	return nil
}

func applyUntilTheEnd(t *testing.T, s *labtest.Story, manifest string) {
	s.Must(realKubectl(s, manifest, "apply", "--server-side", "--filename=-"))
	t.Cleanup(func() { assert.NoError(t, realKubectl(s, manifest, "delete", "--wait=false", "--filename=-")) })
}

// operators has, for each recipe of the manual in its order, statuses with the fields of that project's own Go types.
var operators = []struct{ kind, version, safe, unsafe string }{
	{"CephCluster", "v1", `{phase: Ready, ceph: {health: HEALTH_OK}}`, `{phase: Ready, ceph: {health: HEALTH_WARN}}`},
	{"Volume", "v1beta2", `{state: detached, robustness: unknown}`, `{state: attached, robustness: degraded}`},
	{"Cluster", "v1", `{phase: Cluster in healthy state, readyInstances: 3}`, `{phase: Switchover in progress, readyInstances: 2}`},
	{"Elasticsearch", "v1", `{health: green, phase: Ready}`, `{health: yellow, phase: Ready}`},
}

const definition = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s}, spec: {group: %s, scope: Namespaced, names: {plural: %s, kind: %s},
  versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`

func TestTheManualsGatesOnOperators(t *testing.T) {
	s := start(t, 1)
	page, err := os.ReadFile("../../docs/gates.md")
	s.Must(err)
	blocks := regexp.MustCompile("(?s)## Objects.*?```yaml\n(.*?)```.*?```yaml\n(.*?)```").FindStringSubmatch(string(page))
	recipes, err := policy.Parse([]byte(blocks[1]))
	s.Must(err)
	gates := recipes.Settings.Gates.Objects
	assert.Equal(t, "recipes", len(gates), len(operators))

	api := asCoordinator(s).RESTClient()
	expect := func(want string, gates ...policy.ObjectGate) {
		t.Helper()
		s.Await(func() error {
			if got := fmt.Sprint(objectgate.Check(t.Context(), api, gates)); !strings.Contains(got, want) {
				return fmt.Errorf("the gates say %q, want %q", got, want)
			}
			return nil
		})
	}
	const open = "<nil>"

	expect("the cluster has no resource cephclusters.ceph.rook.io", gates...)
	var definitions, safe, unsafe string
	for i, operator := range operators {
		resource := gates[i].Resource
		if gates[i].Namespace != "" { // the lab cannot make a namespace of the same name twice
			gates[i].Namespace = s.Namespace
		}
		definitions += fmt.Sprintf(definition, resource, resource.Group, resource.Resource, operator.kind, operator.version)
		object := fmt.Sprintf("---\n{apiVersion: %s/%s, kind: %s, metadata: {name: main, namespace: %s}, status: ", resource.Group, operator.version, operator.kind, s.Namespace)
		safe, unsafe = safe+object+operator.safe+"}\n", unsafe+object+operator.unsafe+"}\n"
	}
	applyUntilTheEnd(t, s, definitions)
	expect("may not list cephclusters.ceph.rook.io in namespace "+s.Namespace, gates...)
	applyUntilTheEnd(t, s, blocks[2])
	for i, operator := range operators {
		expect("there is no "+operator.kind, gates[i])
	}
	s.Must(realKubectl(s, unsafe, "apply", "--server-side", "--filename=-"))
	for i, operator := range operators {
		expect(operator.kind+" "+s.Namespace+"/main has", gates[i])
	}

	quick, err := policy.Parse([]byte(lab.QuickPolicy))
	s.Must(err)
	quick.Settings.Gates.Objects = gates
	written, err := json.Marshal(quick)
	s.Must(err)
	s.Must(s.SetPolicy(t.Context(), string(written)))
	s.Stage(s.Nodes[0])
	s.AwaitReason(s.Nodes[0], protocol.GateFailing, `"HEALTH_WARN"`)
	s.ExpectNeverCordoned(s.Nodes[0])
	s.Must(realKubectl(s, safe, "apply", "--server-side", "--filename=-"))
	expect(open, gates...)
	s.ExpectRolled(s.Nodes[0])

	// kubectl is the judge of what its own syntax means.
	s.Must(realKubectl(s, fmt.Sprintf(`{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: other, namespace: %s, labels: {a: b}},
  status: {instances: 3, conditions: [{type: Ready, status: "True"}, {type: Stale, status: "True", observedGeneration: 0}]}}`, s.Namespace), "apply", "--server-side", "--filename=-"))
	for _, state := range []string{
		"condition=ready", "condition=Ready=False", "condition=Stale", "condition=Other", "jsonpath={.status.instances}=3", "jsonpath={.status.instances}=2",
		"jsonpath={.status.none}", `jsonpath={.status.conditions[?(@.type=="Ready")].status}=True`, "jsonpath={.status}=3", "delete",
	} {
		parsed, err := policy.Parse(fmt.Appendf(nil, "gates: {objects: {resource: cluster.postgresql.cnpg.io, selector: a=b, for: '%s'}}", state))
		s.Must(err)
		ours := objectgate.Check(t.Context(), api, parsed.Settings.Gates.Objects)
		theirs := realKubectl(s, "", "wait", "clusters.postgresql.cnpg.io", "--all-namespaces", "--selector=a=b", "--timeout=0", "--for="+state)
		if (ours == nil) != (theirs == nil) {
			t.Errorf("for %s the gate says %v, and kubectl says %v", state, ours, theirs)
		}
	}
	secrets, err := policy.Parse([]byte("gates: {objects: {resource: secret, namespace: rota-system, name: rota-notify, for: 'jsonpath={.data.ops}=x'}}"))
	s.Must(err)
	expect("may not be on Secrets", secrets.Settings.Gates.Objects...)
}

func TestTheViewerRoleIsEnoughForStatusAndChangesNothing(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0].Name
	role, err := os.ReadFile("../../deploy/coordinator/viewer.yaml")
	s.Must(err)
	applyUntilTheEnd(t, s, string(role))
	applyUntilTheEnd(t, s, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: shop},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rota-viewer}, subjects: [{kind: User, name: shop}]}`)
	for _, scope := range []string{"--all", node, "--selector=" + protocol.KeyManaged} {
		s.Await(func() error {
			out, err := s.Rota(t.Context(), "status", scope, "--as=shop")
			if err == nil && !strings.Contains(out, string(protocol.UpToDate)) {
				return fmt.Errorf("status %s printed:\n%s", scope, out)
			}
			return err
		})
	}
	for _, command := range [][]string{{"request", node}, {"pause"}} {
		if out, err := s.Rota(t.Context(), append(command, "--as=shop")...); err == nil {
			t.Errorf("a viewer may %s: %s", command, out)
		}
	}
}
