//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

// web has a pod on each of three nodes, and can spare one.
var web = workload.App{Name: "web", Image: cluster.AppImage, Replicas: 3, MinAvailable: 2, WarmUpSeconds: 1}

// rollUnderWeb deploys web, calls stage, and expects a roll that keeps web's budget.
func (s *story) rollUnderWeb(stage func()) {
	s.t.Helper()
	app := s.Deploy(web)
	stage()
	s.expectUpdated()
	assert.Equal(s.t, "fewest ready pods", s.History().FewestReady(app), int(web.MinAvailable))
	s.Await(func() error { return app.CheckReady(s.Context(), s.Client) })
}

func TestThreeStagedNodesRebootOnceEachInTurn(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 3})
	s.rollUnderWeb(func() { s.stage(s.Nodes...) })
}

func TestBothCoordinatorsOnTheNodeThatGoesFirst(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 3})
	first, others := s.Nodes[0], s.Nodes[1:]
	s.kubectl("taint", "node", others[0].Name, others[1].Name, "full:NoSchedule")
	s.apply(cluster.Current)
	s.manage(s.Nodes...)
	s.awaitRollout()
	s.kubectl("taint", "node", others[0].Name, others[1].Name, "full-")

	s.rollUnderWeb(func() {
		var hosts []string
		for _, pod := range s.pods(coordinator) {
			hosts = append(hosts, pod.Spec.NodeName)
		}
		assert.Equal(t, "nodes of the coordinators", hosts, []string{first.Name, first.Name})
		// Among equals the leader's node would go last.
		s.stage(first)
		s.awaitCordon(first, true)
		s.stage(others...)
	})

	assert.Equal(t, "first node down", s.History().Shutdowns()[0].Node, first.Name)
}

func TestOneNodeClusterComesBack(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 1})
	// No budget that keeps a pod running could be kept, with nowhere else to run it.
	app := s.Deploy(workload.App{Name: "web", Image: cluster.AppImage, Replicas: 2})

	s.stage(s.Nodes...)

	s.expectUpdated()
	s.Await(func() error { return app.CheckReady(s.Context(), s.Client) })
}

const gracefulShutdown = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
shutdownGracePeriod: 30s
shutdownGracePeriodCriticalPods: 10s
`

func TestRollWithGracefulNodeShutdown(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 3, Files: map[string]string{
		"/etc/kubernetes/kubelet.d/graceful.conf":  gracefulShutdown,
		"/etc/systemd/logind.conf.d/graceful.conf": "[Login]\nInhibitDelayMaxSec=30\n",
	}})
	for _, node := range s.Nodes {
		s.Await(func() error {
			if locks := s.run(node, "systemd-inhibit", "--list", "--mode=delay"); !strings.Contains(locks, "kubelet") {
				return fmt.Errorf("kubelet holds no lock on %s: %s", node.Name, locks)
			}
			return nil
		})
	}
	before := s.pods(agent)

	s.rollUnderWeb(func() { s.stage(s.Nodes...) })

	// Only a graceful shutdown ends a DaemonSet's pod for good.
	for _, pod := range s.pods(agent) {
		for _, old := range before {
			if pod.UID == old.UID {
				t.Errorf("%s outlived the shutdown of %s", pod.Name, pod.Spec.NodeName)
			}
		}
	}
}

// This is what the other tests' masks prevent, followed by the README's quick start.
func TestNodeRebootsItselfUntilItIsLabelled(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 1})
	node := s.Nodes[0]
	s.apply(cluster.Current)
	s.Await(func() error { return s.checkLocksmithd(node, "loaded", "active") })

	node.RollBack.Store(true)
	s.stage(node)
	s.awaitReboots(node, 1)
	s.expectVersion(node, standin.DefaultVersion)
	assert.Equal(t, "agents", len(s.pods(agent)), 0)

	s.manage(node)
	assert.Equal(t, "locksmithd has run", s.locksmithdHasRun(node), true)
	s.kubectl("rota", "request", node.Name)
	s.awaitReboots(node, 2)
	s.awaitCordon(node, false)
	var cordoned []bool
	for _, shutdown := range s.History().Shutdowns() {
		cordoned = append(cordoned, shutdown.Cordoned)
	}
	assert.Equal(t, "cordoned at each shutdown", cordoned, []bool{false, true})
}
