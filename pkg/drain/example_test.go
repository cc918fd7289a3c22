package drain_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rota/rota/pkg/drain"
)

// See what a drain would do, with no cluster.
func ExampleRules_Plan() {
	pod := func(name, controller string, priority int32) drain.Pod {
		return drain.Describe(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: name,
				OwnerReferences: []metav1.OwnerReference{{Kind: controller, Controller: new(true)}},
			},
			Spec: corev1.PodSpec{Priority: &priority},
		})
	}
	evict, rest := drain.Rules{}.Plan([]drain.Pod{
		pod("web", "ReplicaSet", 0),
		pod("logs", "DaemonSet", 0),
		pod("dns", "ReplicaSet", 2_000_000_000), // system-cluster-critical
	})

	fmt.Println("evict now:", evict)
	for _, remaining := range rest.Remaining {
		fmt.Printf("%s: %s\n", remaining.Pod, remaining.Why)
	}
	// Output:
	// evict now: [shop/web]
	// shop/dns: Deferred
}

// Empty a node that is already cordoned, or give up after ten minutes.
func ExamplePass() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	client := corev1client.NewForConfigOrDie(config)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()

	for ; ; time.Sleep(2 * time.Second) {
		list, err := client.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=worker-1"})
		if err != nil {
			fmt.Println("not drained:", err)
			return
		}
		var pods []drain.Pod
		for i := range list.Items {
			pods = append(pods, drain.Describe(&list.Items[i]))
		}
		result := drain.Pass(ctx, client, drain.Rules{EvictEmptyDir: true}, pods)
		if result.Drained() {
			fmt.Println("drained")
			return
		}
		for _, remaining := range result.Remaining {
			fmt.Println(remaining.Pod, remaining.Why, remaining.Budget)
		}
	}
}
