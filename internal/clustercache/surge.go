package clustercache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
)

// SurgeRight is the coordinator's permission that shows whether deploy/surge is installed.
var SurgeRight = authorizationv1.ResourceAttributes{Verb: "patch", Resource: "pods"}

// SurgeSetup completes the setup of surges, given the outcome of a review of SurgeRight.
func SurgeSetup(ctx context.Context, client *Clients, allowed bool, err error) (setup cluster.SurgeSetup) {
	if err == nil && !allowed {
		return cluster.SurgeSetup{Problem: errors.New("the component deploy/surge is not installed")}
	}
	if err == nil {
		setup.Services, _, err = source[*corev1.Service, *cluster.ServiceSelector]{listWatchAll(client.Core.RESTClient(), "services"), cluster.ServiceSelectorOf}.list(ctx)
	}
	if err != nil {
		// This gives the reason alone, as the error's text can differ at each try.
		return cluster.SurgeSetup{Problem: fmt.Errorf("the rights and the Services that a surge depends on cannot be read (%s)", cmp.Or(apierrors.ReasonForError(err), "no answer"))}
	}
	setup.Services = slices.Clone(slices.DeleteFunc(setup.Services, func(s *cluster.ServiceSelector) bool { return !s.SelectsOnHash() }))
	return setup
}

// loadSurgeSetup asks on the coordinator's behalf. It returns nil if the user may not ask, and a decision then assumes the best.
func loadSurgeSetup(ctx context.Context, client *Clients, namespace string) *cluster.SurgeSetup {
	review, err := client.Authorization.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: ReviewFor(namespace, cluster.CoordinatorAccount, &SurgeRight),
	}, metav1.CreateOptions{})
	if err != nil {
		return nil
	}
	return new(SurgeSetup(ctx, client, review.Status.Allowed, nil))
}

// ReviewFor asks whether a service account has a permission.
func ReviewFor(namespace, account string, permission *authorizationv1.ResourceAttributes) authorizationv1.SubjectAccessReviewSpec {
	return authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + namespace + ":" + account,
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace},
		ResourceAttributes: permission,
	}
}
