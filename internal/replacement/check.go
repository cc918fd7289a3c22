// Package replacement asks the API server, by dry run, whether it would admit
// the pods that controllers will create in place of evicted ones.
package replacement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rota/rota/internal/cluster"
)

// concurrency limits the dry runs in flight. It is low, because each one calls the cluster's
// admission webhooks.
const concurrency = 8

// These match an error's text, because the API server has no code that distinguishes a 403 from
// RBAC or from a full quota from any other 403.
var (
	missingPermission = regexp.MustCompile(`is forbidden: User "[^"]*" cannot (\w+) resource "(\w+)"`)
	fullQuota         = regexp.MustCompile(`^pods "[^"]*" is forbidden: exceeded quota: `)
)

// API has the clients that a check needs.
type API struct {
	Core  corev1client.PodsGetter
	Apps  appsv1client.AppsV1Interface
	Batch batchv1client.JobsGetter
}

// Check makes one dry run for each owner of the pods. It returns an error about the first pod, by
// name, whose replacement would be refused or could not be checked.
func Check(ctx context.Context, client API, pods []*cluster.Pod) error {
	pods = slices.SortedFunc(slices.Values(pods), func(a, b *cluster.Pod) int { return strings.Compare(a.String(), b.String()) })
	results, asked := make([]error, len(pods)), map[types.UID]bool{}
	var checks errgroup.Group
	checks.SetLimit(concurrency)
	for i, pod := range pods {
		if !pod.Active || pod.Owner.UID == "" || asked[pod.Owner.UID] {
			continue
		}
		asked[pod.Owner.UID] = true
		checks.Go(func() error {
			results[i] = explain(pod, dryRun(ctx, client, pod))
			return nil
		})
	}
	_ = checks.Wait() // the errors are in results
	return cmp.Or(results...)
}

func dryRun(ctx context.Context, client API, pod *cluster.Pod) error {
	next, err := predict(ctx, client, pod)
	if errors.Is(err, errNotReplaced) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = client.Core.Pods(pod.Namespace).Create(ctx, next, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	// A name that is taken and a full quota do not count. The server finds both only after every
	// other check has passed, and evicting the old pod resolves both.
	case apierrors.IsAlreadyExists(err), fullQuota.MatchString(err.Error()):
		return nil
	}
	return err
}

func explain(pod *cluster.Pod, err error) error {
	if err == nil {
		return nil
	}
	if match := missingPermission.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("the coordinator may not %s %s, which it needs in order to check the replacement of pod %s: "+
			"install the component deploy/check-replacements", match[1], match[2], pod)
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return fmt.Errorf("the replacement of pod %s would be refused: %w", pod, err)
	}
	return fmt.Errorf("the replacement of pod %s could not be checked: %w", pod, err)
}
