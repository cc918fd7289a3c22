package rollout

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
)

// attachedVolume names a volume that is still on a drained node, though no pod
// there uses it. A reboot now would keep it from its pod's replacement for minutes.
func (t turn) attachedVolume(pods []*cluster.Pod) string {
	var inUse []*cluster.Volume
	for _, pod := range pods {
		inUse = append(inUse, t.VolumesOf(pod)...)
	}
	for _, attachment := range t.AttachmentsOn(t.node.Name) {
		if attachment.Volume != "" && !slices.ContainsFunc(inUse, func(v *cluster.Volume) bool { return v.Name == attachment.Volume }) {
			return attachment.Volume
		}
	}
	// One of those handles could be that of a volume in use whose own is not known.
	if slices.ContainsFunc(inUse, func(v *cluster.Volume) bool { return v.Handle == "" && v.Attachable }) {
		return ""
	}
	for _, handle := range t.node.Attached {
		if !slices.ContainsFunc(inUse, func(v *cluster.Volume) bool { return v.Handle == handle }) {
			return handle
		}
	}
	return ""
}
