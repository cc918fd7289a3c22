package lab_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/tools"
)

const (
	checkoutRoot    = "../.."
	coordinatorName = "rota-coordinator"
)

// An operator runs kubectl from the root of the checkout.
type operator struct {
	t       *testing.T
	cluster *lab.Cluster
	home    string
}

func newOperator(t *testing.T, cluster *lab.Cluster) operator {
	o := operator{t: t, cluster: cluster, home: t.TempDir()}
	// go test caches a result until a file that the test itself looked at changes.
	for _, dir := range []string{"deploy", "tools"} {
		o.must(filepath.WalkDir(filepath.Join(checkoutRoot, dir), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return o
}

func (o operator) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o operator) try(args ...string) (string, error) {
	path, err := tools.Find(context.Background(), tools.Kubectl) // cleanups call this too
	o.must(err)
	cmd := exec.Command(path, append([]string{"--namespace=" + protocol.DefaultNamespace}, args...)...)
	cmd.Dir, cmd.Env = checkoutRoot, []string{"HOME=" + o.home, "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + o.cluster.Kubeconfig}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return string(out), err
}

func (o operator) kubectl(args ...string) string {
	o.t.Helper()
	out, err := o.try(args...)
	o.must(err)
	return out
}

// render does what `make manifests` does, and leaves dist/ alone.
func (o operator) render(image string) string {
	dist := o.t.TempDir()
	cmd := exec.Command("go", "run", "-trimpath", "./tools/release", "-image", image, "-dist", dist, "manifests")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as make builds it
	cmd.Dir = checkoutRoot
	if out, err := cmd.CombinedOutput(); err != nil {
		o.t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dist, "rota.yaml")
}

func (o operator) awaitRollouts() {
	o.t.Helper()
	o.kubectl("rollout", "status", "--timeout=90s", "daemonset/"+agentName)
	o.kubectl("rollout", "status", "--timeout=90s", "deployment/"+coordinatorName)
}

// pods are those of one program that are not on their way out.
func (o operator) pods(name string) []corev1.Pod {
	list, err := o.cluster.Client.CoreV1().Pods(protocol.DefaultNamespace).
		List(o.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + name})
	o.must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// freshCluster has never seen Rota, unlike those that tests share.
func freshCluster(t *testing.T) operator {
	t.Parallel()
	o := newOperator(t, nil)
	plane, err := lab.StartControlPlane(t.Context())
	o.must(err)
	t.Cleanup(func() { o.must(plane.Close()) })
	o.cluster, err = plane.NewCluster(t.Context())
	o.must(err)
	return o
}

func TestInstallOnOneCordonedControlPlaneNode(t *testing.T) {
	o := freshCluster(t)
	kubelet, err := o.cluster.AddNode(t.Context(), "only")
	o.must(err)
	t.Cleanup(kubelet.Stop)
	o.kubectl("taint", "node", "only", "node-role.kubernetes.io/control-plane:NoSchedule")
	o.kubectl("cordon", "only")

	if out := o.kubectl("apply", "-f", o.render("rota:dev")); strings.Contains(out, "Warning") {
		t.Errorf("the install warns:\n%s", out)
	}
	// diff fails if applying would change anything.
	for _, base := range []string{"deploy", "deploy/daemonset", "deploy/coordinator"} {
		o.kubectl("diff", "-k", base)
	}
	o.awaitRollouts()
	assert.Equal(t, "agents before the label", len(o.pods(agentName)), 0)

	o.kubectl("label", "node", "only", protocol.KeyManaged+"=anything")
	const upgrade = "registry.example.com:5000/rota:v2"
	labtest.Await(t, func() error {
		if len(o.pods(agentName)) == 0 {
			return errors.New("the labelled node has no agent")
		}
		return nil
	})
	o.kubectl("apply", "-f", o.render(upgrade))
	o.awaitRollouts()
	pods := append(o.pods(agentName), o.pods(coordinatorName)...)
	assert.Equal(t, "pods", len(pods), 3)
	for _, pod := range pods {
		assert.Equal(t, "image of "+pod.Name, pod.Spec.Containers[0].Image, upgrade)
	}

	coordinator := o.pods(coordinatorName)[0].Spec
	if !slices.ContainsFunc(coordinator.Tolerations, func(toleration corev1.Toleration) bool {
		return toleration.Key == corev1.TaintNodeUnreachable && cmp.Equal(toleration.TolerationSeconds, new(int64(300)))
	}) {
		t.Errorf("the coordinator does not leave an unreachable node after five minutes: %v", coordinator.Tolerations)
	}

	o.kubectl("label", "namespace", o.cluster.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	admit := func(spec corev1.PodSpec) error {
		_, err := o.cluster.Client.CoreV1().Pods(o.cluster.Namespace).Create(t.Context(),
			&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	labtest.Await(t, func() error {
		if err := admit(pods[0].Spec); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
			return fmt.Errorf("restricted should refuse the agent: got %w", err)
		}
		return nil
	})
	if coordinator.SecurityContext.RunAsUser != nil || coordinator.Containers[0].SecurityContext.RunAsUser != nil {
		t.Error("the coordinator insists on a uid")
	}
	for _, uid := range []*int64{nil, new(int64(1000680000))} {
		coordinator.SecurityContext.RunAsUser = uid
		o.must(admit(coordinator))
	}
}

func TestManifestsAreTheTwoBasesTogether(t *testing.T) {
	t.Parallel()
	o := newOperator(t, &lab.Cluster{ControlPlane: &lab.ControlPlane{Kubeconfig: os.DevNull}})
	documents := func(stream string) []string { return strings.Split(strings.TrimSpace(stream), "\n---\n") }
	file, err := os.ReadFile(o.render("rota:dev"))
	o.must(err)
	whole := documents(string(file))
	if diff := cmp.Diff(whole, documents(o.kubectl("kustomize", "deploy"))); diff != "" {
		t.Errorf("rota.yaml (-) and deploy (+) differ:\n%s", diff)
	}

	var parts []string
	for _, base := range []string{"deploy/daemonset", "deploy/coordinator"} {
		objects := documents(o.kubectl("kustomize", base))
		if !strings.Contains(objects[0], "\nkind: Namespace\n") {
			t.Errorf("%s does not start with its namespace:\n%s", base, objects[0])
		}
		parts = append(parts, objects...)
	}
	slices.Sort(whole)
	slices.Sort(parts)
	if diff := cmp.Diff(whole, slices.Compact(parts)); diff != "" {
		t.Errorf("rota.yaml (-) and the bases (+) differ:\n%s", diff)
	}
}

func TestReapplyingInMidTurnResetsNoState(t *testing.T) {
	s := start(t, 2)
	node, next := s.Nodes[0], s.Nodes[1]
	o := newOperator(t, s.Cluster)
	// The lab has a DaemonSet of its own under that name, and no garbage collector.
	removeWorkloads := func() { o.kubectl("delete", "deployments,replicasets,daemonsets,resourcequotas", "--all") }
	t.Cleanup(removeWorkloads)
	removeWorkloads()
	o.kubectl("delete", "pods", "--all")
	o.kubectl("apply", "-k", "deploy")
	o.awaitRollouts()
	s.Must(errors.Join(node.RestartAgent(t.Context()), next.RestartAgent(t.Context()), s.SetPolicy(t.Context(), lab.QuickPolicy)))

	unblock := s.BlockDrains()
	s.Annotate(next, protocol.KeyHold, "repairs")
	s.Stage(node, next)
	s.AwaitReason(node, protocol.DisruptionBudget)
	s.AwaitReason(next, protocol.Held)
	state := func() string {
		return o.kubectl("get", "lease/"+protocol.RebootLease, "node/"+node.Name, "node/"+next.Name, "-o",
			`jsonpath={range .items[*]}{.metadata.uid} {.metadata.labels} {.metadata.annotations} {.spec.unschedulable}{"\n"}{end}`)
	}
	policy := func() string {
		return o.kubectl("get", "configmap", protocol.ConfigMapName, "-o", `jsonpath={.data.config\.yaml}`)
	}
	turn, before := s.AwaitPhase(node, protocol.Draining), state()

	// The three ways that docs/upgrade.md describes.
	_, err := o.try("apply", "--server-side", "-k", "deploy")
	if err == nil || !strings.Contains(err.Error(), ".data.config.yaml") {
		t.Errorf("a server-side apply over an edited policy: got %v, want a conflict", err)
	}
	assert.Equal(t, "policy after a server-side apply", policy(), lab.QuickPolicy)

	o.kubectl("apply", "-k", "deploy")
	assert.Equal(t, "policy after a client-side apply", policy(), "")

	overlay := t.TempDir()
	o.must(os.CopyFS(filepath.Join(overlay, "deploy"), os.DirFS(filepath.Join(checkoutRoot, "deploy"))))
	o.must(os.WriteFile(filepath.Join(overlay, "config.yaml"), []byte(lab.QuickPolicy), 0o600))
	o.must(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(`
resources: [deploy]
configMapGenerator:
  - {name: rota-config, namespace: rota-system, behavior: replace, files: [config.yaml]}
`), 0o600))
	o.kubectl("apply", "--server-side", "--force-conflicts", "-k", overlay)
	assert.Equal(t, "policy from an overlay", policy(), lab.QuickPolicy)

	assert.Equal(t, "state", state(), before)
	unblock()
	s.ExpectRolled(node)
	assert.Equal(t, "turn", s.AwaitPhase(node, protocol.Done).ID, turn.ID)
}
