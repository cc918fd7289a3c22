package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/protocol"
)

// A LeaderCheck tells whether a coordinator is running, from the leader Lease. The age
// of the status cannot tell that, because the status is written only when it changes.
type LeaderCheck struct {
	client Client
	// clockOffset is how far the API server's clock is ahead of the local one.
	clockOffset time.Duration
	// renewTime is the Lease's at the last check. renewalSeen is the local time at which it last changed.
	renewTime, renewalSeen time.Time
}

// NewLeaderCheck reads the API server's clock, against which the Lease is then compared.
func (c Client) NewLeaderCheck(ctx context.Context) (*LeaderCheck, error) {
	l := &LeaderCheck{client: c}
	restClient, ok := c.api.CoreV1().RESTClient().(*rest.RESTClient)
	if !ok {
		return l, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, restClient.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := restClient.Client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reaching the API server: %w", err)
	}
	defer response.Body.Close()
	// Ignore a small difference, because the header has only whole seconds.
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && time.Until(date).Abs() > 2*time.Second {
		l.clockOffset = time.Until(date)
	}
	return l, nil
}

// Now returns the time by the API server's clock, because the local clock may be wrong.
func (l *LeaderCheck) Now() time.Time { return time.Now().Add(l.clockOffset) }

// A Leader is the running coordinator, if there is one.
type Leader struct {
	// Absent says why there is no leader. It is nil if there is one.
	Absent error
	pod    string
}

// Leader reads the leader Lease. An error means that it could not be read.
func (l *LeaderCheck) Leader(ctx context.Context) (Leader, error) {
	namespace := l.client.Namespace
	lease, err := l.client.api.CoordinationV1().Leases(namespace).Get(ctx, protocol.LeaderLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Leader{Absent: fmt.Errorf("no coordinator has run in namespace %s; install Rota, or name its namespace with --namespace", namespace)}, nil
	}
	if err != nil {
		return Leader{}, fmt.Errorf("cannot tell whether a coordinator is running: %w", err)
	}
	return l.leaderOf(lease.Spec), nil
}

// leaderOf decides whether the Lease's holder is alive, and remembers the renewal for the next call.
func (l *LeaderCheck) leaderOf(lease coordinationv1.LeaseSpec) Leader {
	advice := fmt.Sprintf("see `kubectl -n %s describe deployment rota-coordinator`", l.client.Namespace)
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return Leader{Absent: errors.New("no coordinator is running; " + advice)}
	}
	if !l.renewTime.IsZero() && !l.renewTime.Equal(lease.RenewTime.Time) {
		l.renewalSeen = time.Now()
	}
	l.renewTime = lease.RenewTime.Time
	// A renewal far in the future is no sign of life either. Once a renewal has been
	// seen to happen, time it by the local clock, so that no two clocks need to agree.
	silence := l.Now().Sub(l.renewTime).Abs()
	if !l.renewalSeen.IsZero() {
		silence = time.Since(l.renewalSeen)
	}
	if silence > time.Duration(*lease.LeaseDurationSeconds)*time.Second {
		return Leader{Absent: fmt.Errorf("no coordinator has been heard from for %s; %s", duration.HumanDuration(silence), advice)}
	}
	pod, _, _ := strings.Cut(*lease.HolderIdentity, "_")
	return Leader{pod: pod}
}

// A CheckedStatus is the status as last published, and whether it is up to date.
type CheckedStatus struct {
	Status protocol.Status
	// Published is false if there is no status at all.
	Published bool
	// Stale says why the status may not be the present state. It is nil if a coordinator keeps it up to date.
	Stale error
}

// Status reads the published status, and checks that a coordinator is running.
func (l *LeaderCheck) Status(ctx context.Context) (CheckedStatus, error) {
	status, err := l.client.Status(ctx)
	if err != nil && !errors.Is(err, ErrNoStatus) {
		return CheckedStatus{}, err
	}
	published := err == nil
	leader, err := l.Leader(ctx)
	stale := leader.Absent
	if stale == nil && !published {
		stale = errors.New("the coordinator is running but has not published a status; try again, and read its log if this lasts")
	}
	return CheckedStatus{status, published, stale}, err
}

// CheckCoordinator returns nil if a coordinator is running.
func (c Client) CheckCoordinator(ctx context.Context) error {
	check, err := c.NewLeaderCheck(ctx)
	if err != nil {
		return err
	}
	leader, err := check.Leader(ctx)
	return cmp.Or(err, leader.Absent)
}
