package cluster

// This file reads the annotations by which a pod's owner says how it should be moved. They are not trusted.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
)

// HashLabel is the label by which a Deployment's ReplicaSet tells its own pods.
const HashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// PodAnnotations are those of a pod's annotations that Rota goes by.
type PodAnnotations struct {
	// Surge means that rota/surge is true, and NoSurge that it is false.
	Surge, NoSurge bool
	// DoNotDisrupt names the key by which the pod asks an autoscaler or Cluster API to let it finish.
	DoNotDisrupt string
	NotBefore    time.Time
	// Invalid has a sentence for each value that cannot be read.
	Invalid string
	// Surged is the record of a surge. Adopted means that the pod has a controller all the same.
	Surged  *protocol.Surged
	Adopted bool
}

const maxQuoted = 60

// annotationsOf returns nil for a pod that has none of them, as nearly all pods do.
func annotationsOf(pod *corev1.Pod) *PodAnnotations {
	// A key may be set as a label. Cluster API's is one, and for the others that is an easy mistake.
	value := func(key string) string { return protocol.Unquote(cmp.Or(pod.Annotations[key], pod.Labels[key])) }
	var a PodAnnotations
	if surge := value(protocol.KeySurge); surge != "" {
		// Any other word is taken for a no, since a second pod may be what the app must never have.
		a.Surge = slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(surge))
		if a.NoSurge = !a.Surge; a.NoSurge && !protocol.MeansUnset(surge) {
			a.Invalid = fmt.Sprintf("The annotation %s counts as false, because %q is neither true nor false.", protocol.KeySurge, protocol.CleanTo(surge, maxQuoted))
		}
	}
	const karpenter, autoscaler, clusterAPI = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict", "cluster.x-k8s.io/drain"
	switch {
	case value(karpenter) != "" && !protocol.MeansUnset(value(karpenter)):
		a.DoNotDisrupt = karpenter
	case protocol.MeansUnset(value(autoscaler)):
		a.DoNotDisrupt = autoscaler
	case strings.EqualFold(value(clusterAPI), "wait-completed"):
		a.DoNotDisrupt = clusterAPI
	}
	if text := value(protocol.KeyNotBefore); text != "" {
		// RFC 3339 allows lower case, and a space for the T, which is how `date --rfc-3339` prints it.
		if notBefore, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			a.NotBefore = notBefore.UTC()
		} else {
			a.Invalid = strings.TrimSpace(fmt.Sprintf("%s The annotation %s is ignored, because %q is not an RFC 3339 time with a zone, such as 2027-03-01T18:00:00Z.",
				a.Invalid, protocol.KeyNotBefore, protocol.CleanTo(text, maxQuoted)))
		}
	}
	if text, set := pod.Annotations[protocol.KeySurged]; set {
		if surged, err := protocol.DecodeSurged(text); err == nil {
			a.Surged, a.Adopted = &surged, ownerOf(pod).UID != ""
		}
	}
	if a == (PodAnnotations{}) {
		return nil
	}
	return new(a)
}

var noAnnotations PodAnnotations

// Annotations returns what the pod's annotations say. The caller must not change it.
func (p *Pod) Annotations() *PodAnnotations { return cmp.Or(p.annotations, &noAnnotations) }

// Detached reports whether a surge has taken the pod out of its ReplicaSet. It still has that as its Owner here.
func (p *Pod) Detached() bool { return p.Annotations().Surged != nil && p.Labels[HashLabel] == "" }
