//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

// The first node has the app's only pod and a Job. The client is on a third node, which Rota does not
// manage, so that its kube-proxy runs throughout.
func TestSingleReplicaAndJobDoNotNoticeARoll(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 3})
	busy, other, bystander := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	// The app takes longer to get ready than to end. Otherwise kube-proxy would hide a plain eviction,
	// since it falls back on a terminating pod.
	app := workload.App{
		Namespace: metav1.NamespaceDefault, Name: "web", Image: cluster.AppImage, Replicas: 1,
		WarmUpSeconds: 5, Prefers: []string{busy.Name, other.Name},
		Adjust: func(pod *corev1.PodTemplateSpec) {
			pod.Annotations = map[string]string{protocol.KeySurge: "true"}
			pod.Spec.Containers[0].Command = []string{"/idler", "-linger=3s", ":8080"}
		},
	}
	s.Must(app.Create(s.Context(), s.Client))
	job := s.startJob("first", busy, bystander)
	assert.Equal(t, "node of the first Job", job.Spec.NodeName, busy.Name)
	s.kubectl("apply", "--kustomize", "../../deploy/surge")
	s.apply(cluster.Current)
	s.manage(busy, other)
	s.Await(func() error { return app.CheckReady(s.Context(), s.Client) })
	stopCalling := s.startCalling(bystander, app)

	s.stage(busy)
	s.awaitWaiting(busy, job)
	assert.Equal(t, "node of the later Job", s.startJob("later", busy, bystander).Spec.NodeName, bystander.Name)
	s.stage(other)
	s.awaitOutcome(other, protocol.OutcomeRebooted)
	s.awaitWaiting(busy, job)
	s.expectUntouched(busy)

	s.finishJob(job)
	s.awaitOutcome(busy, protocol.OutcomeRebooted)

	assert.Equal(t, "pods that answered", len(stopCalling()), 2)
	seen := s.History()
	s.Must(seen.CheckWentDown(busy.Name, other.Name))
	assert.Equal(t, "fewest ready pods", seen.FewestReady(app), 1)
	assert.Equal(t, "nodes of the app's pods", seen.Placements(app), []string{busy.Name, other.Name})
	for _, node := range []*cluster.Node{busy, other} {
		s.expectVersion(node, lab.NextVersion)
		assert.Equal(t, "rota/waiting on "+node.Name, s.hasWaitingTaint(node), false)
	}
}

// awaitWaiting waits until the node is tainted and waits for the pod, and expects that it holds no slot.
func (s *story) awaitWaiting(node *cluster.Node, pod corev1.Pod) {
	s.t.Helper()
	s.awaitReason(node, protocol.AwaitingPods, pod.Name)
	s.Await(func() error {
		if !s.hasWaitingTaint(node) {
			return fmt.Errorf("%s has the taints %v", node.Name, s.object(node).Spec.Taints)
		}
		return nil
	})
	slots, err := s.Slots(s.Context())
	s.Must(err)
	assert.Equal(s.t, "slots held", len(slots), 0)
}

func (s *story) hasWaitingTaint(node *cluster.Node) bool {
	s.t.Helper()
	return slices.ContainsFunc(s.object(node).Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == protocol.KeyWaiting && taint.Effect == corev1.TaintEffectNoSchedule
	})
}

// startJob starts a Job that is not to be disrupted and runs until finishJob, and returns its running pod.
// The pod goes to its favourite node unless that is closed to it.
func (s *story) startJob(name string, favourite, fallback *cluster.Node) (pod corev1.Pod) {
	s.t.Helper()
	prefer := func(node *cluster.Node, weight int32) corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}},
		}}
	}
	_, err := s.Client.BatchV1().Jobs(metav1.NamespaceDefault).Create(s.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}},
			Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: name, Image: cluster.AppImage, Command: []string{"/idler", "-job", ":8080"}}},
				// Without this, the soft taint rota/pending would be enough to send the pod elsewhere.
				Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectPreferNoSchedule}},
				Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{prefer(favourite, 100), prefer(fallback, 50)},
				}},
			},
		}},
	}, metav1.CreateOptions{})
	s.Must(err)
	s.Await(func() error {
		running, err := s.Client.CoreV1().Pods(metav1.NamespaceDefault).List(s.Context(), metav1.ListOptions{
			LabelSelector: batchv1.JobNameLabel + "=" + name, FieldSelector: "status.phase=Running",
		})
		if err != nil {
			return err
		}
		if len(running.Items) != 1 {
			return fmt.Errorf("the Job %s runs %d pods", name, len(running.Items))
		}
		pod = running.Items[0]
		return nil
	})
	return pod
}

// finishJob lets a pod of startJob end, and waits until its Job, which gets no second try, is complete.
func (s *story) finishJob(pod corev1.Pod) {
	s.t.Helper()
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(pod.Status.PodIP, "8080"), patience)
	s.Must(err)
	s.Must(conn.Close())
	s.kubectl("wait", "--for=condition=Complete", "--timeout=90s", "job/"+pod.Labels[batchv1.JobNameLabel])
}

// startCalling gives the app a Service, and has a client on the node call it ten times a second.
// stop expects that it did so throughout and that no call failed, and counts the answers of each pod.
func (s *story) startCalling(node *cluster.Node, app workload.App) (stop func() map[string]int) {
	s.t.Helper()
	const calling = "/run/calling"
	service, err := s.Client.CoreV1().Services(app.Namespace).Create(s.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{workload.LabelApp: app.Name}, Ports: []corev1.ServicePort{{Port: 8080}}},
	}, metav1.CreateOptions{})
	s.Must(err)
	var output string
	ended := make(chan error, 1)
	go func() {
		var err error
		// If the test fails, the client ends with its node. Cancelling would leave it unreaped, and the node could not stop.
		output, err = node.Run(context.WithoutCancel(s.Context()), "/opt/e2e/caller", net.JoinHostPort(service.Spec.ClusterIP, "8080"), calling)
		ended <- err
	}()
	s.Await(func() error {
		_, err := node.Run(s.Context(), "test", "-e", calling)
		return err
	})
	began := time.Now()

	return func() map[string]int {
		s.t.Helper()
		s.run(node, "rm", calling)
		took := time.Since(began)
		s.Must(<-ended)
		calls, answers := strings.Split(output, "\n"), map[string]int{}
		var failures []string
		for _, call := range calls {
			if pod, ok := strings.CutPrefix(call, "ok "); ok {
				answers[pod]++
			} else {
				failures = append(failures, call)
			}
		}
		s.t.Logf("%d calls in %.1f s were answered by %v", len(calls), took.Seconds(), answers)
		if len(failures) > 0 {
			s.t.Errorf("%d calls failed:\n%s", len(failures), strings.Join(failures, "\n"))
		}
		if rate := float64(len(calls)) / took.Seconds(); rate < 9 || rate > 11 {
			s.t.Errorf("the client made %.1f calls a second, want 10", rate)
		}
		return answers
	}
}
