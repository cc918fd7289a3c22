//go:build soak

package soak_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/observe"
)

// blindfold fails every watch until it is lifted.
type blindfold struct {
	http.RoundTripper
	lifted atomic.Bool
}

func (b *blindfold) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("watch") && !b.lifted.Load() {
		return nil, errors.New("blindfolded")
	}
	return b.RoundTripper.RoundTrip(r)
}

// The other tests here trust the observer not to miss this.
func TestObserverSeesWhatCameAndWentBeforeARestartOfTheAPIServer(t *testing.T) {
	c, ctx := labtest.Cluster(t, "a", "b"), t.Context()
	var observer *observe.Observer
	s := labtest.NewSteps(ctx, t, c.Client, c.Namespace, func() *observe.Observer { return observer })
	blind, config := &blindfold{}, rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		blind.RoundTripper = next
		return blind
	})
	observer, err := observe.Start(ctx, kubernetes.NewForConfigOrDie(config))
	s.Must(err)
	cordonBoth := func(cordon bool) {
		for _, name := range []string{"a", "b"} {
			_, err := c.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType,
				fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordon), metav1.PatchOptions{})
			s.Must(err)
		}
	}

	cordonBoth(true)
	cordonBoth(false)
	pods := c.Client.CoreV1().Pods(c.Namespace)
	_, err = pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "brief"},
		Spec:       corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "sh", Image: "sh"}}},
	}, metav1.CreateOptions{})
	s.Must(err)
	observer.Shutdown(ctx, "a")
	s.Must(pods.Delete(ctx, "brief", *metav1.NewDeleteOptions(0)))
	observer.Shutdown(ctx, "a")
	s.Must(c.Crash(ctx, lab.APIServer, 0))
	blind.lifted.Store(true)
	_, err = c.AddNode(ctx, "c")
	s.Must(err)

	s.Await(func() error {
		seen := s.History()
		if down := seen.Shutdowns(); !seen.EverCordoned("a") || !seen.EverCordoned("b") || len(down[0].Evictable) != 1 || len(down[1].Evictable) != 0 {
			return fmt.Errorf("the observer missed a cordon, or the pod in the first of %v", down)
		}
		return nil
	})
}
