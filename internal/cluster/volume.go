package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// CSIPrefix starts the handle of each CSI volume.
const CSIPrefix = "kubernetes.io/csi/"

// Volume is a PersistentVolume.
type Volume struct {
	Name  string
	Claim Key
	// Handle is the volume's name in a Node's volumesAttached. It is known only for CSI volumes.
	Handle string
	// Attachable is false for the kinds of volume that never appear in volumesAttached.
	Attachable bool
	// OneNode means that it can be attached to only one node at a time.
	OneNode bool
	// Shared means that pods on several nodes may use it at once.
	Shared   bool
	affinity *nodeaffinity.LazyErrorNodeSelector
}

// VolumeOf reduces a PersistentVolume.
func VolumeOf(pv *corev1.PersistentVolume) *Volume {
	v := &Volume{Name: pv.Name, Attachable: pv.Spec.Local == nil && pv.Spec.HostPath == nil && pv.Spec.NFS == nil}
	v.OneNode = v.Attachable && slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteOnce) && !slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany)
	v.Shared = slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(pv.Spec.AccessModes, corev1.ReadOnlyMany) && !v.OneNode
	if claim := pv.Spec.ClaimRef; claim != nil && pv.Status.Phase != corev1.VolumeReleased {
		v.Claim = Key{claim.Namespace, claim.Name}
	}
	if csi := pv.Spec.CSI; csi != nil {
		v.Handle = CSIPrefix + csi.Driver + "^" + csi.VolumeHandle
	}
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		v.affinity = nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
	}
	return v
}

// Key implements Object.
func (v *Volume) Key() Key { return Key{Name: v.Name} }

// Reaches reports whether a pod on this node could use the volume.
func (v *Volume) Reaches(node *Node) bool {
	if v.affinity == nil {
		return true
	}
	match, _ := v.affinity.Match(node.forMatching())
	return match
}

// Attachment is a VolumeAttachment. It lasts until the volume is off the node,
// whereas the Node's own list drops a volume as soon as detaching starts.
type Attachment struct{ Name, Node, Volume string }

// AttachmentOf reduces a VolumeAttachment.
func AttachmentOf(va *storagev1.VolumeAttachment) *Attachment {
	a := &Attachment{Name: va.Name, Node: va.Spec.NodeName}
	if name := va.Spec.Source.PersistentVolumeName; name != nil && va.Status.Attached {
		a.Volume = *name
	}
	return a
}

// Key implements Object.
func (a *Attachment) Key() Key { return Key{Name: a.Name} }

// VolumesOf returns the volumes behind a pod's claims.
func (s *State) VolumesOf(pod *Pod) (volumes []*Volume) {
	for _, claim := range pod.Claims {
		volumes = append(volumes, s.Volumes.group(0, Key{pod.Namespace, claim}.String())...)
	}
	return volumes
}

// ExclusiveClaim names a claim that the pod's replacement would need too, and could not use while the pod runs. It is empty if there is none.
func (s *State) ExclusiveClaim(pod *Pod) string {
	for _, claim := range pod.Claims {
		ephemeral := strings.HasPrefix(claim, pod.Name+"-") // the replacement gets one of its own
		if !ephemeral && !slices.ContainsFunc(s.Volumes.group(0, Key{pod.Namespace, claim}.String()), func(v *Volume) bool { return v.Shared }) {
			return claim
		}
	}
	return ""
}

// AttachmentsOn returns a node's attachments.
func (s *State) AttachmentsOn(node string) []*Attachment { return s.Attachments.group(0, node) }
