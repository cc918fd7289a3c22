package drain

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	passTimeout = 15 * time.Second
	inFlight    = 16
)

// The server names the budget only in the text of the cause.
var budgetInCause = regexp.MustCompile(`disruption budget (\S+) `)

// refusalIn500 matches the 500 errors that are definite refusals. Only their text distinguishes
// them from a 500 after which etcd may still make the write.
var refusalIn500 = regexp.MustCompile(`more than one PodDisruptionBudget|failed calling webhook`)

// webhookDenial matches the words that the API server puts before a webhook's denial. The webhook
// chooses the code, so a 404 or a 500 from it says nothing about the pod.
var webhookDenial = regexp.MustCompile(`^admission webhook "[^"]*" denied the request`)

// Pass asks once, concurrently, for each eviction that [Rules.Plan] finds due
// among a node's pods. It waits for no pod to leave, and returns within 15
// seconds, or sooner if ctx ends.
func Pass(ctx context.Context, client corev1client.CoreV1Interface, rules Rules, pods []Pod) Result {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	due, result := rules.Plan(pods)
	answers := make([]Remaining, len(due))
	var group errgroup.Group
	group.SetLimit(inFlight)
	for i, pod := range due {
		group.Go(func() error {
			answers[i] = Remaining{Pod: pod, Why: Deferred}
			if ctx.Err() == nil {
				answers[i] = interpret(pod, evict(ctx, client, pod))
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is in its answer

	for _, answer := range answers {
		if answer.Why != "" {
			result.Remaining = append(result.Remaining, answer)
		}
	}
	result.sort()
	return result
}

// evict builds its own request, because client-go's would silently retry a
// 429 with Retry-After for up to 100 seconds.
func evict(ctx context.Context, client corev1client.CoreV1Interface, pod Pod) error {
	return client.RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}).
		Do(ctx).Error()
}

// interpret turns the result of an eviction into the reason that the pod remains. It returns the
// zero Remaining for a pod that is gone.
func interpret(pod Pod, err error) Remaining {
	if err == nil {
		return Remaining{Pod: pod, Why: Leaving}
	}
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) || apierrors.IsUnexpectedServerError(err) {
		return Remaining{Pod: pod, Why: Unanswered, Err: err}
	}
	if webhookDenial.MatchString(answer.Status().Message) {
		return Remaining{Pod: pod, Why: Refused, Err: err}
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		// The server passes on its own failure to update the pod's budget.
		if details := answer.Status().Details; details != nil && details.Group == policyv1.GroupName {
			return Remaining{Pod: pod, Why: Budget, Budget: details.Name, Err: err}
		}
		// Any other conflict is the UID precondition: another pod has the name now.
		return Remaining{}
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		remaining := Remaining{Pod: pod, Why: Budget, Err: err}
		if match := budgetInCause.FindStringSubmatch(cause.Message); match != nil {
			remaining.Budget = match[1]
		}
		return remaining
	}
	if status := answer.Status(); status.Code >= http.StatusInternalServerError && !refusalIn500.MatchString(status.Message) {
		return Remaining{Pod: pod, Why: Unanswered, Err: err}
	}
	return Remaining{Pod: pod, Why: Refused, Err: err}
}
