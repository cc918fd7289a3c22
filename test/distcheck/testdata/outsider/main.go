// Command outsider is someone else's program. Its argument is a bus address.
package main

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/pkg/drain"
	"github.com/rota/rota/pkg/updateengine"
)

func main() {
	evict, _ := drain.Rules{}.Plan([]drain.Pod{drain.Describe(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "web",
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}},
	}})})
	fmt.Println("evict", evict)

	client := updateengine.Client{Address: os.Args[1]}
	if _, err := client.Status(context.Background()); err != nil {
		fmt.Println("update-engine does not answer")
	}
}
