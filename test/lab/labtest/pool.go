// Package labtest gives tests a cluster from package lab, and fails them when a
// step does. A package that uses it calls Main from its TestMain.
package labtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/rota/rota/test/lab"
)

const (
	poolSize = 4
	// patience bounds one step. It is far above what a loaded machine needs.
	patience = 90 * time.Second
	// setUpPatience leaves room to download the control plane or build from nothing.
	setUpPatience = 15 * time.Minute
)

// A test holds a seat while it uses a control plane. A new one starts only when none is idle.
var (
	seats = make(chan struct{}, poolSize)
	idle  = make(chan *lab.ControlPlane, poolSize)
)

// Main runs the tests and then stops their control planes.
func Main(m *testing.M) {
	// Stories mostly wait, so the seats limit them, and not the number of CPUs.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	code := m.Run()
	close(idle)
	for plane := range idle {
		if err := plane.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "stop a control plane:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Cluster gives the test a control plane to itself, with these nodes and
// without Rota. It suits parallel tests.
func Cluster(t testing.TB, nodes ...string) *lab.Cluster {
	t.Helper()
	seats <- struct{}{}
	t.Cleanup(func() { <-seats })
	ctx, cancel := context.WithTimeout(t.Context(), setUpPatience)
	defer cancel()

	plane, err := takePlane(ctx)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := plane.NewCluster(ctx)
	if err != nil {
		t.Fatal(errors.Join(err, plane.Close()))
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := cluster.Reset(ctx); err != nil {
			t.Errorf("reset the cluster: %v", errors.Join(err, plane.Close()))
			return
		}
		idle <- plane
	})
	for _, name := range nodes {
		if _, err := cluster.AddNode(ctx, name); err != nil {
			t.Fatal(err)
		}
	}
	return cluster
}

func takePlane(ctx context.Context) (*lab.ControlPlane, error) {
	select {
	case plane := <-idle:
		return plane, nil
	default:
		return lab.StartControlPlane(ctx)
	}
}

// Await fails the test unless check comes to return nil.
func Await(t testing.TB, check func() error) {
	t.Helper()
	await(t.Context(), t, check)
}

func await(ctx context.Context, t testing.TB, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := lab.Await(ctx, check); err != nil {
		t.Fatal(err)
	}
}
