package lab_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

// createVolume makes a volume and its claim, and returns how a pod mounts it. The lab runs no volume controller, so this binds the two itself.
func createVolume(s *labtest.Story, spec corev1.PersistentVolumeSpec) (volume string, mount func(*corev1.PodTemplateSpec)) {
	const claim = "data"
	volume = s.Namespace + "-" + claim
	spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	spec.AccessModes, spec.ClaimRef = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, &corev1.ObjectReference{Namespace: s.Namespace, Name: claim}
	_, err := s.Client.CoreV1().PersistentVolumes().Create(s.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: volume}, Spec: spec}, metav1.CreateOptions{})
	s.Must(err)
	_, err = s.Client.CoreV1().PersistentVolumeClaims(s.Namespace).Create(s.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claim, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: spec.AccessModes, Resources: corev1.VolumeResourceRequirements{Requests: spec.Capacity}, VolumeName: volume},
	}, metav1.CreateOptions{})
	s.Must(err)
	return volume, func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Volumes = []corev1.Volume{{Name: claim, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}}
	}
}

// attach makes a VolumeAttachment, and returns how to delete it.
func attach(s *labtest.Story, node *lab.Node, volume string) (detach func(context.Context) error) {
	attachments := s.Client.StorageV1().VolumeAttachments()
	attachment, err := attachments.Create(s.Context(), &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "disk-"},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: "disks.example.com", NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume}},
	}, metav1.CreateOptions{})
	s.Must(err)
	attachment.Status.Attached = true
	_, err = attachments.UpdateStatus(s.Context(), attachment, metav1.UpdateOptions{})
	s.Must(err)
	return func(ctx context.Context) error {
		return attachments.Delete(ctx, attachment.Name, metav1.DeleteOptions{})
	}
}

// The test plays the attach-detach controller. Either sign of an attached volume holds the reboot, but only if an evicted pod used it.
func TestRebootWaitsForTheEvictedPodsVolumesToDetach(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	volume, mount := createVolume(s, corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
		CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: "disk-1"},
	}})
	db := on(node, "db", 1)
	db.Adjust = mount
	s.Deploy(db)
	const leftOver = `{"name":"kubernetes.io/csi/disks.example.com^unused","devicePath":""}`
	editNode(s, node, `{"status":{"volumesAttached":[`+leftOver+`,{"name":"kubernetes.io/csi/disks.example.com^disk-1","devicePath":""}]}}`, "status")
	attach(s, node, "unused")

	s.Stage(node)
	s.AwaitReason(node, protocol.VolumesAttached, "Node still lists volume "+volume)

	detach := attach(s, node, volume)
	s.AwaitReason(node, protocol.VolumesAttached, "Volume "+volume+" has not detached")
	editNode(s, node, `{"status":{"volumesAttached":[`+leftOver+`]}}`, "status")
	s.ExpectNoReboot()

	s.Must(detach(t.Context()))
	s.ExpectRolled(node)
}
