package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

const (
	agentAccount = "rota-node-agent"
	// accessInterval is the least time between two checks. None is made while no permission is missing and no request is refused.
	accessInterval = 3 * time.Second
)

// permission is one verb on one resource.
type permission authorizationv1.ResourceAttributes

// may lists a permission for each of the verbs, which are separated by spaces.
func may(verbs, group, resource, namespace, name string) (permissions []permission) {
	resource, subresource, _ := strings.Cut(resource, "/")
	for verb := range strings.FieldsSeq(verbs) {
		permissions = append(permissions, permission{
			Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: namespace, Name: name,
		})
	}
	return permissions
}

var (
	mayEvict   = may("create", "", "pods/eviction", "", "")
	agentNeeds = may("get watch patch", "", "nodes", "", "")
)

// coordinatorNeeds is all that the coordinator needs for a turn. A test holds the shipped RBAC to it. It leaves out the two
// Secrets and the history: without one, only the gate, the notification targets or the history fail, and status says so.
func coordinatorNeeds(namespace string) []permission {
	return slices.Concat(
		may("get list watch patch", "", "nodes", "", ""),
		may("list watch", "", "pods", "", ""),
		mayEvict,
		may("list watch", "", "persistentvolumes", "", ""),
		may("list create patch", "", "events", "", ""),
		may("list watch", "apps", "daemonsets", "", ""),
		may("list watch", "apps", "deployments", "", ""),
		may("list watch", "apps", "replicasets", "", ""),
		may("list watch", "apps", "statefulsets", "", ""),
		may("list watch", "storage.k8s.io", "volumeattachments", "", ""),
		may("list watch", "policy", "poddisruptionbudgets", "", ""),
		may("create", "authorization.k8s.io", "subjectaccessreviews", "", ""),
		may("create", "coordination.k8s.io", "leases", namespace, ""),
		may("get list watch patch", "coordination.k8s.io", "leases", namespace, protocol.RebootLease),
		may("get update", "coordination.k8s.io", "leases", namespace, protocol.LeaderLease),
		may("create", "", "configmaps", namespace, ""),
		may("list watch", "", "configmaps", namespace, protocol.ConfigMapName),
		may("get list watch patch", "", "configmaps", namespace, protocol.StatusMapName),
	)
}

// String spells it as `kubectl auth can-i` would.
func (p permission) String() string {
	text := p.Verb + " " + strings.TrimSuffix(p.Resource+"."+p.Group, ".")
	if p.Subresource != "" {
		text += "/" + p.Subresource
	}
	if p.Name != "" {
		text += " " + p.Name
	}
	return text
}

// access knows which permissions Rota lacks. It asks at start-up, after any
// refusal, and for as long as the coordinator itself lacks one.
type access struct {
	client    *clustercache.Clients
	namespace string
	recheck   signal
	changed   signal
	// missing is nil until the first answer.
	missing atomic.Pointer[view.Missing]
}

// recheckOnForbidden is a transport that wakes access.run, to check the permissions again, whenever the API server answers 403.
type recheckOnForbidden struct {
	http.RoundTripper
	recheck signal
}

func (t recheckOnForbidden) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		t.recheck.raise()
	}
	return response, err
}

func (a *access) run(ctx context.Context) {
	var retry retrier
	for a.recheck.raise(); a.recheck.await(ctx, time.Time{}); {
		pause := accessInterval
		switch missing, err := a.check(ctx); {
		case err != nil:
			pause = retry.after(ctx, "Cannot check Rota's permissions", err)
			a.recheck.raise()
		case len(missing.Coordinator) > 0:
			a.recheck.raise()
			fallthrough
		default:
			retry = retrier{}
			a.record(missing)
		}
		program.Sleep(ctx, pause)
	}
}

// ready keeps an upgrade whose RBAC was not applied from replacing a coordinator that works.
func (a *access) ready() error {
	switch missing := a.missing.Load(); {
	case missing == nil:
		return errors.New("no answer from the API server yet")
	case len(missing.Coordinator) > 0:
		return fmt.Errorf("may not %s", strings.Join(missing.Coordinator, ", "))
	}
	return nil
}

func (a *access) record(missing view.Missing) {
	last := a.missing.Swap(&missing)
	if last == nil {
		last = &view.Missing{}
	}
	if len(missing.Coordinator) > 0 && !slices.Equal(last.Coordinator, missing.Coordinator) {
		slog.Error("The coordinator lacks permissions, and admits no node", "missing", strings.Join(missing.Coordinator, ", "))
	}
	if len(missing.Agent) > 0 && !slices.Equal(last.Agent, missing.Agent) {
		slog.Warn("The agent's service account lacks permissions", "missing", strings.Join(missing.Agent, ", "))
	}
	a.changed.raise()
}

func (a *access) check(ctx context.Context) (missing view.Missing, err error) {
	if missing.Coordinator, err = missingOf(ctx, coordinatorNeeds(a.namespace), a.selfAllowed); err != nil {
		return missing, err
	}
	if missing.Agent, err = missingOf(ctx, agentNeeds, a.agentAllowed); apierrors.IsForbidden(err) {
		err = nil // the right to create SubjectAccessReviews is then in missing.Coordinator
	}
	missing.NoAgentRole = len(missing.Agent) == len(agentNeeds)
	return missing, err
}

// checkEviction names the permission to evict pods, as an error, if the coordinator has lost it.
// If the review itself fails, it gives nil: the eviction will then show whether it is allowed.
func (a *access) checkEviction(ctx context.Context) error {
	missing, _ := missingOf(ctx, mayEvict, a.selfAllowed)
	if len(missing) == 0 {
		return nil
	}
	a.record(view.Missing{Coordinator: missing})
	a.recheck.raise()
	return errors.New(missing[0])
}

func missingOf(ctx context.Context, needs []permission, allowed func(context.Context, permission) (bool, error)) (lacks []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, need := range needs {
		if ok, err := allowed(ctx, need); err != nil {
			return nil, err
		} else if !ok {
			lacks = append(lacks, need.String())
		}
	}
	return lacks, nil
}

func (a *access) selfAllowed(ctx context.Context, p permission) (bool, error) {
	review, err := a.client.Authorization.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: (*authorizationv1.ResourceAttributes)(&p)},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// agentAllowed asks on the agent's behalf, since an agent that may not write its Node cannot report that.
func (a *access) agentAllowed(ctx context.Context, p permission) (bool, error) {
	review, err := a.client.Authorization.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: clustercache.ReviewFor(a.namespace, agentAccount, (*authorizationv1.ResourceAttributes)(&p)),
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
