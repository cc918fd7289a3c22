package labtest

import (
	"context"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/rota/rota/test/observe"
	"github.com/rota/rota/test/workload"
)

// Steps are the steps of a story that need only the API, and so suit real nodes too.
type Steps struct {
	t         testing.TB
	ctx       context.Context
	client    kubernetes.Interface
	namespace string
	observer  func() *observe.Observer // a lab may replace its own
}

// NewSteps returns steps that put their workloads in namespace, and fail once ctx ends.
func NewSteps(ctx context.Context, t testing.TB, client kubernetes.Interface, namespace string, observer func() *observe.Observer) Steps {
	return Steps{t: t, ctx: ctx, client: client, namespace: namespace, observer: observer}
}

// Must fails the test on an error.
func (s Steps) Must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Await fails the test unless check comes to return nil.
func (s Steps) Await(check func() error) {
	s.t.Helper()
	await(s.ctx, s.t, check)
}

// Deploy creates the app in the story's namespace, and waits until it is ready.
func (s Steps) Deploy(app workload.App) workload.App {
	s.t.Helper()
	app.Namespace = s.namespace
	s.Must(app.Create(s.ctx, s.client))
	s.Await(func() error { return app.CheckReady(s.ctx, s.client) })
	return app
}

// DeployStubborn deploys the app under a budget that allows no eviction until unblock is called.
func (s Steps) DeployStubborn(app workload.App) (unblock func()) {
	s.t.Helper()
	app.MinAvailable = app.Replicas
	app = s.Deploy(app)
	return func() {
		s.t.Helper()
		s.Must(app.DeleteBudget(s.ctx, s.client))
	}
}

// History is what the observer has seen so far.
func (s Steps) History() observe.History {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	seen, err := s.observer().History(ctx)
	s.Must(err)
	return seen
}

// ExpectOneAtATime expects that so far no two nodes have been out together.
func (s Steps) ExpectOneAtATime() {
	s.t.Helper()
	if most := s.History().MostOut(); most > 1 {
		s.t.Fatalf("%d nodes were out at once", most)
	}
}
