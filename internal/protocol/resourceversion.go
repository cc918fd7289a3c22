package protocol

import "k8s.io/apimachinery/pkg/util/resourceversion"

// OlderResourceVersion reports whether one version of an object is known to come before another. Both
// programs use it to drop a watch event that is behind what a write or a live read has already returned.
func OlderResourceVersion(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
