package cluster_test

import (
	"maps"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
)

func TestSiblingsShareOnlyWhatIsTheSame(t *testing.T) {
	reduce := cluster.SharingPodOf()
	var last *cluster.Pod
	for _, role := range []string{"primary", "primary", "replica", "replica", "primary"} {
		full := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{"role": role},
			OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", UID: "db", Controller: new(true)}},
		}}
		pod := reduce(full)
		if want := cluster.PodOf(full); !reflect.DeepEqual(pod, want) {
			t.Errorf("got %+v, want %+v", pod, want)
		}
		if last != nil && maps.Equal(last.Labels, pod.Labels) && reflect.ValueOf(last.Labels).Pointer() != reflect.ValueOf(pod.Labels).Pointer() {
			t.Errorf("two pods keep a copy each of %v", pod.Labels)
		}
		last = pod
	}
}
