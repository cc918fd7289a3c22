package lab_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/observe"
	"github.com/rota/rota/test/workload"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// Every other test trusts the observer to notice this.
func TestObserverSeesARecklessRoll(t *testing.T) {
	t.Parallel()
	c, ctx := labtest.Cluster(t), t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	a, errA := c.AddNode(ctx, "a")
	b, errB := c.AddNode(ctx, "b")
	must(errors.Join(errA, errB))
	app := workload.App{Namespace: c.Namespace, Name: "web", Replicas: 2, MinAvailable: 1}
	daemon := workload.Daemon{Namespace: c.Namespace, Name: "logs"}
	must(errors.Join(app.Create(ctx, c.Client), daemon.Create(ctx, c.Client), a.AddStaticPod(ctx, c.Namespace, "proxy")))
	labtest.Await(t, func() error { return errors.Join(app.CheckReady(ctx, c.Client), daemon.CheckReady(ctx, c.Client)) })
	observer, err := observe.Start(ctx, c.Client)
	must(err)

	observer.Shutdown(ctx, "a")
	observer.Shutdown(ctx, "b")
	must(errors.Join(a.Start(ctx, "second"), b.Start(ctx, "second"), b.Start(ctx, "third")))

	seen, err := observer.History(ctx)
	must(err)
	assert.Equal(t, "reboots", seen.Reboots(), map[string]int{"a": 1, "b": 2})
	assert.Equal(t, "most nodes out", seen.MostOut(), 2)
	assert.Equal(t, "fewest ready pods", seen.FewestReady(app), 0)
	shutdowns := seen.Shutdowns()
	assert.Equal(t, "pods that should have been evicted", len(shutdowns[0].Evictable)+len(shutdowns[1].Evictable), 2)
	if seen.CheckDrained() == nil {
		t.Error("the observer took the nodes for drained")
	}
}

func TestKubeletRestartsContainersInANewBoot(t *testing.T) {
	t.Parallel()
	c, ctx := labtest.Cluster(t), t.Context()
	kubelet, err := c.AddNode(ctx, "a")
	if err := errors.Join(err, kubelet.AddStaticPod(ctx, c.Namespace, "proxy")); err != nil {
		t.Fatal(err)
	}
	container := func(restarts int32) (status corev1.ContainerStatus) {
		labtest.Await(t, func() error {
			pod, err := c.Client.CoreV1().Pods(c.Namespace).Get(ctx, "proxy-a", metav1.GetOptions{})
			if err != nil {
				return err
			}
			for _, status = range pod.Status.ContainerStatuses {
				if status.Ready && status.RestartCount == restarts {
					return nil
				}
			}
			return fmt.Errorf("containers are %+v", pod.Status.ContainerStatuses)
		})
		return status
	}
	before := container(0)
	if err := kubelet.Start(ctx, "second"); err != nil {
		t.Fatal(err)
	}
	if after := container(1); after.ContainerID == before.ContainerID {
		t.Errorf("container id %s outlived its boot", after.ContainerID)
	}
}
