package lab

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Component is an optional directory below deploy/. Its files admission.yaml and rbac.yaml give the
// coordinator one more right and confine it, and each of their objects is named after the directory.
type Component string

// The components.
const (
	CheckReplacements Component = "check-replacements"
	Surge             Component = "surge"
)

func (c Component) objectName() string { return "rota-" + string(c) }

// installComponent returns once the coordinator has the component's rights. Its admission policy comes
// into force up to a second later.
func (l *Lab) installComponent(ctx context.Context, component Component) error {
	l.components = append(l.components, component)
	if err := l.applyManifests(ctx, labManager, string(component)+"/admission.yaml", string(component)+"/rbac.yaml"); err != nil {
		return err
	}
	role, err := l.Client.RbacV1().ClusterRoles().Get(ctx, component.objectName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	// The last verb of the first rule is the right that the component exists for.
	rule := role.Rules[0]
	right := authorizationv1.ResourceAttributes{Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[len(rule.Verbs)-1]}
	return Await(ctx, func() error { return l.checkAllowed(ctx, coordinatorAccount, right) })
}

// removeComponents keeps the components from the next test on this control plane.
func (l *Lab) removeComponents(ctx context.Context) error {
	var errs []error
	rbac, admission := l.Client.RbacV1(), l.Client.AdmissionregistrationV1()
	for _, component := range l.components {
		for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{
			rbac.ClusterRoleBindings().Delete, rbac.ClusterRoles().Delete,
			admission.ValidatingAdmissionPolicyBindings().Delete, admission.ValidatingAdmissionPolicies().Delete,
		} {
			errs = append(errs, remove(ctx, component.objectName(), metav1.DeleteOptions{}))
		}
	}
	return errors.Join(errs...)
}
