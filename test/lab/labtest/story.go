package labtest

import (
	"context"
	"io/fs"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/observe"
)

// Story is a Lab whose steps fail the test when they go wrong.
type Story struct {
	*lab.Lab
	Steps
}

// Build builds the programs, once for all the tests of a package.
var Build = sync.OnceValues(func() (lab.Checkout, error) {
	ctx, cancel := context.WithTimeout(context.Background(), setUpPatience)
	defer cancel()
	checkout, err := lab.Build(ctx)
	if err != nil {
		return "", err
	}
	// go test caches a result until a directory that the test read changes, and
	// cannot see that the programs' sources matter unless we read theirs.
	for _, dir := range []string{"cmd", "internal", "pkg"} {
		err := filepath.WalkDir(filepath.Join(string(checkout), dir), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return "", err
		}
	}
	return checkout, nil
})

// buildingLastRelease keeps parallel tests from each building the same program, which takes minutes with an empty cache.
var buildingLastRelease sync.Mutex

// LastRelease returns the path of a program of the last release.
func LastRelease(t testing.TB, program lab.Program) string {
	t.Helper()
	checkout, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	buildingLastRelease.Lock()
	defer buildingLastRelease.Unlock()
	ctx, cancel := context.WithTimeout(t.Context(), setUpPatience)
	defer cancel()
	path, err := checkout.BuildLastRelease(ctx, program)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Start gives the test a Lab. A failed test prints status and the programs' logs.
func Start(t testing.TB, options lab.Options) *Story {
	t.Helper()
	checkout, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return StartFrom(t, checkout, options)
}

// StartFrom is Start with the programs and manifests of another checkout.
func StartFrom(t testing.TB, checkout lab.Checkout, options lab.Options) *Story {
	t.Helper()
	s := &Story{Steps: Steps{t: t}}
	cluster := Cluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var err error
	s.Lab, err = lab.Start(ctx, cluster, checkout, options)
	s.Must(err)
	s.Steps = NewSteps(s.Context(), t, s.Client, s.Namespace, func() *observe.Observer { return s.Observer })
	t.Cleanup(func() {
		if t.Failed() {
			s.explain()
		}
		if err := s.Close(); err != nil {
			t.Errorf("close the lab: %v", err)
		}
	})
	return s
}

func (s *Story) explain() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if status, err := s.Rota(ctx, "status"); err != nil {
		s.t.Log(err)
	} else {
		s.t.Logf("status:\n%s", status)
	}
	s.t.Logf("logs:\n%s", s.Logs())
}
