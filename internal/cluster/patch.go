package cluster

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
)

// mergePatch is a JSON merge patch. Its resourceVersion makes it a
// compare-and-swap, and it leaves alone fields that this build does not know.
type mergePatch[Spec any] struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec Spec `json:"spec,omitzero"`
}

// NodePatch returns the merge patch from before to after. The API server refuses it if the Node has
// changed since before was read.
func NodePatch(before, after *Node) ([]byte, error) {
	var patch mergePatch[struct {
		Unschedulable *bool           `json:"unschedulable,omitempty"`
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
	}]
	patch.Metadata.ResourceVersion = before.ResourceVersion
	patch.Metadata.Labels = mapPatch(before.Labels, after.Labels)
	patch.Metadata.Annotations = mapPatch(before.Annotations, after.Annotations)
	if after.Turn != nil {
		if record := after.Turn.Encode(); before.Turn == nil || before.Turn.Encode() != record {
			patch.Metadata.Annotations[protocol.KeyTurn] = &record
		}
	}
	if before.Cordoned != after.Cordoned {
		patch.Spec.Unschedulable = &after.Cordoned
	}
	if !slices.Equal(before.Taints, after.Taints) {
		patch.Spec.Taints = &after.Taints
	}
	return json.Marshal(patch)
}

// LeasePatch returns the merge patch from before to after. The API server refuses it if the Lease
// has changed since before was read.
func LeasePatch(before, after *Lease) ([]byte, error) {
	var patch mergePatch[struct {
		HolderIdentity *string `json:"holderIdentity"`
	}]
	patch.Metadata.ResourceVersion = before.ResourceVersion
	patch.Metadata.Annotations = mapPatch(before.Stored(), after.Stored())
	patch.Spec.HolderIdentity = new(after.Slots.Holders())
	return json.Marshal(patch)
}

// mapPatch returns the entries that differ, as a merge patch has them: a removed key has a nil
// value.
func mapPatch(before, after map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range before {
		if _, kept := after[key]; !kept {
			changed[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			changed[key] = &value
		}
	}
	return changed
}

// PodPatch returns the merge patch that gives a pod this hash and this record of a surge. An empty hash removes
// the label, and a nil record the annotation. The API server refuses it if the pod has changed since it was read.
func PodPatch(pod *Pod, hash string, surged *protocol.Surged) ([]byte, error) {
	var patch mergePatch[struct{}]
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	patch.Metadata.Labels, patch.Metadata.Annotations = map[string]*string{HashLabel: nil}, map[string]*string{}
	if hash != "" {
		patch.Metadata.Labels[HashLabel] = &hash
	}
	if surged == nil {
		patch.Metadata.Annotations[protocol.KeySurged] = nil
	} else if hash == "" {
		patch.Metadata.Annotations[protocol.KeySurged] = new(surged.Encode())
	}
	return json.Marshal(patch)
}
