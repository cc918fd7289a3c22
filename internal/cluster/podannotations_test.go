package cluster_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func annotated(key, value string) *cluster.PodAnnotations {
	return cluster.PodOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}}}).Annotations()
}

func TestOnlyAYesAsksForASurge(t *testing.T) {
	for value, want := range map[string][2]bool{
		"true": {true, false}, "'True'": {true, false}, "yes": {true, false},
		"false": {false, false}, "Off": {false, false}, "never": {false, true}, "flase": {false, true},
	} {
		got := annotated(protocol.KeySurge, value)
		assert.Equal(t, value+" asks, and is invalid", [2]bool{got.Surge, got.Invalid != ""}, want)
		assert.Equal(t, value+" refuses", got.NoSurge, !want[0])
	}
}

func TestNotBeforeNeedsAZone(t *testing.T) {
	for _, value := range []string{"2027-03-01T18:00:00Z", "2027-03-01t18:00:00z", "2027-03-01 19:00:00+01:00", `"2027-03-01T18:00:00.000Z"`} {
		assert.Equal(t, value, annotated(protocol.KeyNotBefore, value).NotBefore, time.Date(2027, 3, 1, 18, 0, 0, 0, time.UTC))
	}
	for _, value := range []string{"2027-03-01T18:00:00", "2027-03-01", "4h", "\x1b[2J"} {
		got := annotated(protocol.KeyNotBefore, value)
		assert.Equal(t, value+" is ignored, with a sentence", got.NotBefore.IsZero() && got.Invalid != "" && protocol.Clean(got.Invalid) == got.Invalid, true)
	}
}
