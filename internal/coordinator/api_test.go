package coordinator

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// scans counts the lists of a node's pods that etcd may have to serve.
type scans struct {
	http.RoundTripper
	count *atomic.Int32
}

func (s scans) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.Query(); query.Has("fieldSelector") && !query.Has("resourceVersion") {
		s.count.Add(1)
	}
	return s.RoundTripper.RoundTrip(request)
}

func TestALargeClustersPodListIsLiveWhetherOrNotPodsChange(t *testing.T) {
	cluster, ctx := labtest.Cluster(t), t.Context()
	var scanned atomic.Int32
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return scans{next, &scanned} })
	client, err := clustercache.NewClients(config)
	if err != nil {
		t.Fatal(err)
	}
	api := kubeAPI{client, cluster.Namespace, func() int { return manyPods + 1 }, nil}
	place := func(ctx context.Context, node string) error {
		_, err := cluster.Client.CoreV1().Pods(cluster.Namespace).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "app-"},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}, metav1.CreateOptions{})
		return err
	}
	// Another kind of object is written last, which leaves the server's cache of pods behind etcd.
	expect := func(want int) {
		t.Helper()
		if err := place(ctx, "a"); err != nil {
			t.Fatal(err)
		}
		other := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", want)}}
		if _, err := cluster.Client.CoreV1().ConfigMaps(cluster.Namespace).Create(ctx, other, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		if pods, err := api.ListPods(ctx, "a"); err != nil || len(pods) != want {
			t.Fatalf("got %d pods and %v, want %d", len(pods), err, want)
		}
	}
	expect(1)

	churning, stop := context.WithCancel(ctx)
	defer stop()
	go wait.UntilWithContext(churning, func(ctx context.Context) { _ = place(ctx, "b") }, 100*time.Millisecond)
	scanned.Store(0)
	const lists = 5
	for i := range lists {
		expect(2 + i)
	}
	if scanned.Load() == lists {
		t.Error("every list read all pods, though the cache was moving")
	}
}
