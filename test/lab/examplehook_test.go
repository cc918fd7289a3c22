package lab_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/tools"
)

const exampleHook = "rota-hook"

// hookRuntime plays the containers of the example hook, as the lab runs none:
// for each of its pods it runs the shipped script, with a token bound to that pod.
type hookRuntime struct {
	*labtest.Story
	operator operator
	running  map[types.UID]context.CancelFunc
}

func (h *hookRuntime) pods() []corev1.Pod {
	pods, err := h.Client.CoreV1().Pods(exampleHook).List(h.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
	h.Must(err)
	return pods.Items
}

func (h *hookRuntime) sync() {
	gone := h.running
	h.running = map[types.UID]context.CancelFunc{}
	for _, pod := range h.pods() {
		if h.running[pod.UID] = gone[pod.UID]; gone[pod.UID] == nil {
			h.running[pod.UID] = h.start(pod.Name, pod.Spec.NodeName)
		}
		delete(gone, pod.UID)
	}
	for _, stop := range gone {
		stop()
	}
}

func (h *hookRuntime) credentials(pod string) (kubeconfig string, err error) {
	token, err := h.operator.try("create", "token", exampleHook, "-n", exampleHook, "--bound-object-kind=Pod", "--bound-object-name="+pod)
	if err != nil {
		return "", err
	}
	config, err := clientcmd.LoadFromFile(h.Kubeconfig)
	h.Must(err)
	config.AuthInfos[config.CurrentContext].Token = strings.TrimSpace(token)
	kubeconfig = filepath.Join(h.operator.home, pod)
	return kubeconfig, clientcmd.WriteToFile(*config, kubeconfig)
}

func (h *hookRuntime) start(pod, node string) context.CancelFunc {
	t := h.operator.t
	kubeconfig, err := h.credentials(pod)
	if err != nil { // the pod has just gone
		t.Log(err)
		return func() {}
	}
	kubectl, err := tools.Find(t.Context(), tools.Kubectl)
	h.Must(err)

	ctx, stop := context.WithCancel(t.Context())
	script := exec.CommandContext(ctx, "sh", filepath.Join(checkoutRoot, "deploy/examples/hook/hook.sh"))
	script.Env = []string{
		"PATH=" + filepath.Dir(kubectl) + ":" + os.Getenv("PATH"), "HOME=" + h.operator.home, "KUBECONFIG=" + kubeconfig, "NODE_NAME=" + node,
	}
	script.Stdout, script.Stderr = t.Output(), t.Output()
	script.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	h.Must(script.Start())
	t.Cleanup(func() {
		if err := script.Wait(); script.ProcessState.Exited() {
			t.Errorf("the script did not stay up: %v", err)
		}
	})
	return stop
}

func TestExampleHookAnswersTurnAfterTurn(t *testing.T) {
	s := startUnder(t, 2, "hooks: {beforeDrain: example.com/checked, afterReboot: example.com/checked}")
	node, other := s.Nodes[0], s.Nodes[1]
	o := newOperator(t, s.Cluster)
	o.kubectl("apply", "-n", exampleHook, "-k", "deploy/examples/hook")
	t.Cleanup(func() { o.kubectl("delete", "-n", exampleHook, "daemonset", exampleHook) })
	hook := &hookRuntime{Story: s, operator: o}

	s.Annotate(node, protocol.KeyRequest, "test")
	var kubeconfig string
	s.Await(func() (err error) {
		pods := hook.pods()
		if len(pods) == 0 {
			return errors.New("the hook has no pod")
		}
		kubeconfig, err = hook.credentials(pods[0].Name)
		return err
	})
	for refusal, change := range map[string][]string{
		"only the Node that it runs on":  {other.Name, "example.com/checked=true"},
		"nothing but its own annotation": {node.Name, protocol.KeyHold + "=x"},
	} {
		s.Await(func() error {
			_, err := o.try(append([]string{"--kubeconfig", kubeconfig, "annotate", "--dry-run=server", "node"}, change...)...)
			if err == nil || !strings.Contains(err.Error(), refusal) {
				return fmt.Errorf("want %q, got %w", refusal, err)
			}
			return nil
		})
	}

	for reboots := 1; reboots <= 2; reboots++ {
		s.Annotate(node, protocol.KeyRequest, "test")
		s.Await(func() error {
			if hook.sync(); len(node.Host.Reboots()) < reboots {
				return errors.New("the node has not rebooted")
			}
			return s.CheckOutcome(s.Context(), node.Name, protocol.OutcomeRebooted)
		})
	}
	assert.Equal(t, "reboots", len(node.Host.Reboots()), 2)
}
