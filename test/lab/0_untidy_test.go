package lab_test

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

// The default waits make this the longest story. It starts before the others,
// by its file's name and by calling Parallel late.
func TestUntidyClusterRollsOnTheDefaultPolicy(t *testing.T) {
	s := labtest.Start(t, lab.Options{Nodes: 3, Policy: "\n"})
	t.Parallel()
	first, second, leaver := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	editNode(s, leaver, `{"spec":{"unschedulable":true,"taints":[{"key":"ToBeDeletedByClusterAutoscaler","effect":"NoSchedule"}]}}`)

	web := s.Deploy(workload.App{Name: "web", Replicas: 2, WarmUpSeconds: 1})
	db := deployOnLocalVolume(s, first)
	launch(s, workload.App{Name: "crashing", Replicas: 2, Adjust: annotatePods(lab.AnnotationCrashing, lab.AnnotationUnready)})
	// This pod is seen between two crashes, and its replacement never is.
	flapping := launch(s, workload.App{Name: "flapping", Replicas: 1, Adjust: annotatePods(lab.AnnotationCrashing, lab.AnnotationUnready)})
	warmUp(s, flapping)
	launch(s, workload.App{Name: "pending", Replicas: 1, Adjust: requestCPUs("64")})
	runJob(s, "running", first)
	finished := runJob(s, "finished", first)
	_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(t.Context(), finished, types.MergePatchType,
		[]byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
	s.Must(err)
	// A rollout whose pods take a minute and a half in all, and so spans the turns.
	rolling := s.Deploy(workload.App{Name: "rolling", Replicas: 3})
	s.Must(rolling.Patch(t.Context(), s.Client, `{"spec":{"minReadySeconds":30,"template":{"metadata":{"labels":{"release":"2"}}}}}`))

	s.Stage(first, second, leaver)
	awaitReboots(s, 1)
	_, err = s.Join(t.Context(), "joiner")
	s.Must(err)
	awaitReboots(s, 2)
	s.AwaitReason(leaver, protocol.MarkedForRemoval)
	s.Must(s.Client.CoreV1().Nodes().Delete(t.Context(), leaver.Name, metav1.DeleteOptions{}))

	for _, node := range []*lab.Node{first, second} {
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
		s.ExpectCordoned(node, false)
	}
	s.ExpectRebooted(first, second)
	seen := s.History()
	assert.Equal(t, "fewest ready pods of web", seen.FewestReady(web), 1)
	assert.Equal(t, "rolling lost all its pods", seen.FewestReady(rolling) == 0, false)
	assert.Equal(t, "nodes of db", seen.Placements(db), slices.Repeat([]string{first.Name}, 4))
	s.Must(db.CheckReady(t.Context(), s.Client))
}

// deployOnLocalVolume deploys a StatefulSet that its volume pins to the node. With two replicas, the drain has to take a last ready pod.
func deployOnLocalVolume(s *labtest.Story, node *lab.Node) workload.App {
	_, mount := createVolume(s, corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}},
		}}}},
	})
	return s.Deploy(workload.App{Kind: workload.StatefulSet, Name: "db", Replicas: 2, Adjust: mount})
}

// runJob returns the name of a Job's pod once that runs on the node.
func runJob(s *labtest.Story, name string, node *lab.Node) (pod string) {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: plainPod(name).Labels}, Spec: plainPod(name).Spec}
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	_, err := s.Client.BatchV1().Jobs(s.Namespace).Create(s.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: template},
	}, metav1.CreateOptions{})
	s.Must(err)
	job := workload.App{Namespace: s.Namespace, Name: name, Replicas: 1}
	s.Await(func() error { return job.CheckReady(s.Context(), s.Client) })
	return podsOf(s, job)[0].Name
}
