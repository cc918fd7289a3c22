package cluster_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func TestEachDistributionsControlPlaneIsKnown(t *testing.T) {
	for label, want := range map[string]protocol.Role{
		"node-role.kubernetes.io/etcd=true":                              protocol.ControlPlane,
		"node-role.kubernetes.io/controlplane=true":                      protocol.ControlPlane,
		"node-role.kubernetes.io/arbiter=":                               protocol.ControlPlane,
		"node.kubernetes.io/microk8s-controlplane=microk8s-controlplane": protocol.ControlPlane,
		"node.kubernetes.io/controller=true":                             protocol.ControlPlane,
		"node.k0sproject.io/role=control-plane":                          protocol.ControlPlane,
		"kubernetes.io/role=master":                                      protocol.ControlPlane,
		"kubernetes.io/role=node":                                        protocol.Worker,
		"node.kubernetes.io/microk8s-worker=microk8s-worker":             protocol.Worker,
	} {
		key, value, _ := strings.Cut(label, "=")
		assert.Equal(t, label, cluster.NodeOf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}).Role(), want)
	}
}
