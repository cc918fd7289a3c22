package lab_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/workload"
)

func TestPodThatComesBackIsEvictedOnce(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	named := s.Deploy(workload.App{Name: "named", Replicas: 1, Adjust: func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeName = node.Name }})
	tolerant := s.Deploy(workload.App{Name: "tolerant", Replicas: 1, Adjust: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}})

	s.Stage(node)

	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	for _, app := range []workload.App{named, tolerant} {
		assert.Equal(t, "nodes of the pods of "+app.Name, s.History().Placements(app), []string{node.Name, node.Name})
	}
}

// The test plays the attach-detach controller, which drops a volume from the
// Node when detaching starts, and its VolumeAttachment when that has ended.
func TestRebootWaitsForVolumesToDetach(t *testing.T) {
	s := start(t, 1)
	node, attachments := s.Nodes[0], s.Client.StorageV1().VolumeAttachments()
	const handle = "kubernetes.io/csi/disks.example.com^disk-1"
	editNode(s, node, `{"status":{"volumesAttached":[{"name":"`+handle+`","devicePath":""}]}}`, "status")

	s.Stage(node)
	s.AwaitReason(node, protocol.VolumesAttached, handle)

	attachment, err := attachments.Create(t.Context(), &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "disk-1"},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: "disks.example.com", NodeName: node.Name,
			Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv-data")},
		},
	}, metav1.CreateOptions{})
	s.Must(err)
	attachment.Status.Attached = true
	_, err = attachments.UpdateStatus(t.Context(), attachment, metav1.UpdateOptions{})
	s.Must(err)
	s.AwaitReason(node, protocol.VolumesAttached, "pv-data")
	editNode(s, node, `{"status":{"volumesAttached":null}}`, "status")
	s.ExpectNoReboot()

	s.Must(attachments.Delete(t.Context(), attachment.Name, metav1.DeleteOptions{}))
	s.ExpectRolled(node)
}

func TestWishesShapeOneTurnEach(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	s.DeployStubborn(on(node, "db", 1))
	s.Deploy(on(node, "web", 1))
	// turn gives the apps whose pods went down with the host.
	turn := func(wishes map[string]string) (apps []string) {
		last, _ := s.Turn(t.Context(), node.Name) // none at first
		for key, value := range wishes {
			s.Annotate(node, key, value)
		}
		s.Annotate(node, protocol.KeyRequest, "true") // the command would drop a skip-drain that it was not given
		awaitTurnAfter(s, node, last.ID)
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
		for key := range wishes {
			assert.Equal(t, key+" after its turn", s.Object(node).Annotations[key], "")
		}
		shutdowns := s.History().Shutdowns()
		for _, pod := range shutdowns[len(shutdowns)-1].Evictable {
			app, _, _ := strings.Cut(strings.TrimPrefix(pod, s.Namespace+"/"), "-")
			apps = append(apps, app)
		}
		return apps
	}

	assert.Equal(t, "left by skip-drain", turn(map[string]string{protocol.KeySkipDrain: "true"}), []string{"db", "web"})
	s.ExpectCordoned(node, false)

	assert.Equal(t, "left by skip-pods", turn(map[string]string{protocol.KeySkipPods: "app=db", protocol.KeyKeepCordoned: "true"}), []string{"db"})
	s.ExpectCordoned(node, true)

	s.Run("request", node.Name)
	s.AwaitReason(node, protocol.DisruptionBudget, s.Namespace+"/db")
}
