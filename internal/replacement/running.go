package replacement

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// fromRunning builds the replacement from the running pod, for an owner whose template Rota cannot
// read.
func fromRunning(running *corev1.Pod) (*corev1.Pod, error) {
	sent, err := withoutMutations(running)
	if err != nil {
		return nil, fmt.Errorf("reading its managedFields: %w", err)
	}
	next := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: running.Name, GenerateName: running.GenerateName,
			Labels: sent.Labels, Annotations: sent.Annotations, OwnerReferences: running.OwnerReferences,
		},
		Spec: sent.Spec,
	}
	for i := range next.OwnerReferences {
		next.OwnerReferences[i].BlockOwnerDeletion = nil // as in fromTemplate
	}
	// Clear the fields that a new pod may not set, or may set only to the value that admission
	// computes.
	spec := &next.Spec
	spec.NodeName, spec.EphemeralContainers, spec.Priority, spec.PreemptionPolicy, spec.Overhead = "", nil, nil, nil, nil
	return next, nil
}

// withoutMutations returns the pod without what mutating admission added to it. Those fields are
// the ones with no manager in managedFields. Admission would add them again in the dry run, and a
// second sidecar of the same name makes a pod invalid.
func withoutMutations(pod *corev1.Pod) (*corev1.Pod, error) {
	written := &fieldpath.Set{}
	for _, entry := range pod.ManagedFields {
		if entry.FieldsV1 == nil {
			continue
		}
		var fields fieldpath.Set
		if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
			return nil, err
		}
		written = written.Union(&fields)
	}
	union, err := written.ToJSON()
	if err != nil {
		return nil, err
	}
	// client-go can extract only the fields of a single applier, so list all the fields under one.
	const everyone = "everyone"
	asOneApplier := *pod
	asOneApplier.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: everyone, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(string(union)),
	}}
	extracted, err := applycorev1.ExtractPod(&asOneApplier, everyone)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(extracted)
	if err != nil {
		return nil, err
	}
	var sent corev1.Pod
	if err := json.Unmarshal(text, &sent); err != nil {
		return nil, err
	}
	// If someone has cleared managedFields, the extracted pod is incomplete. Use the whole pod
	// instead.
	if containers := sent.Spec.Containers; len(containers) == 0 || slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Image == "" }) {
		return pod, nil
	}
	return &sent, nil
}
