package chart_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rota/rota/test/assert"
)

const sccKey = "SecurityContextConstraints/rota-node-agent"

// sccFields are the fields of a SecurityContextConstraints that follow from a pod's spec.
type sccFields struct {
	AllowHostDirVolumePlugin bool                `json:"allowHostDirVolumePlugin"`
	AllowHostIPC             bool                `json:"allowHostIPC"`
	AllowHostNetwork         bool                `json:"allowHostNetwork"`
	AllowHostPID             bool                `json:"allowHostPID"`
	AllowHostPorts           bool                `json:"allowHostPorts"`
	AllowPrivilegedContainer bool                `json:"allowPrivilegedContainer"`
	AllowPrivilegeEscalation *bool               `json:"allowPrivilegeEscalation"`
	AllowedCapabilities      []corev1.Capability `json:"allowedCapabilities"`
	RequiredDropCapabilities []corev1.Capability `json:"requiredDropCapabilities"`
	ReadOnlyRootFilesystem   *bool               `json:"readOnlyRootFilesystem"`
	RunAsUser                struct {
		UID *int64 `json:"uid"`
	} `json:"runAsUser"`
	Volumes []string `json:"volumes"`
}

func TestTheConstraintsAllowWhatTheAgentAsksAndNoMore(t *testing.T) {
	t.Parallel()
	all := render(t, "openshift: {enabled: true}")
	var allowed sccFields
	assert.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(all[sccKey].Object, &allowed))

	pod, _ := podSpecs(t, all)
	container := pod.Containers[0]
	volumes := []string{"projected"} // the API server adds a projected volume for the service account's token
	for _, volume := range pod.Volumes {
		source, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&volume.VolumeSource)
		assert.NoError(t, err)
		for kind := range source {
			volumes = append(volumes, kind)
		}
	}
	slices.Sort(volumes)
	asked := sccFields{
		AllowHostDirVolumePlugin: slices.Contains(volumes, "hostPath"),
		AllowHostIPC:             pod.HostIPC,
		AllowHostNetwork:         pod.HostNetwork,
		AllowHostPID:             pod.HostPID,
		AllowHostPorts:           slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }),
		AllowPrivilegedContainer: *container.SecurityContext.Privileged,
		AllowPrivilegeEscalation: container.SecurityContext.AllowPrivilegeEscalation,
		AllowedCapabilities:      append([]corev1.Capability{}, container.SecurityContext.Capabilities.Add...),
		RequiredDropCapabilities: container.SecurityContext.Capabilities.Drop,
		ReadOnlyRootFilesystem:   container.SecurityContext.ReadOnlyRootFilesystem,
		Volumes:                  slices.Compact(volumes),
	}
	asked.RunAsUser.UID = pod.SecurityContext.RunAsUser
	assert.Equal(t, "constraints", allowed, asked)
}

// OpenShift's restricted-v2 SCC picks the uid, the groups and the SELinux level, and refuses a pod that names others.
func TestTheCoordinatorLeavesItsIdentityToOpenShift(t *testing.T) {
	t.Parallel()
	_, pod := podSpecs(t, render(t, "openshift: {enabled: true}"))
	assert.Equal(t, "pod", pod.SecurityContext, &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	})
	assert.Equal(t, "container", pod.Containers[0].SecurityContext, &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	})
}
