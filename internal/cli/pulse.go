package cli

import (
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

// A pulse tells whether a coordinator is alive. The status is written only when
// it changes, so its age says nothing; the leader Lease does.
type pulse struct {
	cluster cluster
	// ahead is how far the API server's clock is ahead of this machine's.
	ahead time.Duration
	// renewal is the Lease's last, and moved is when it was seen to change.
	renewal, moved time.Time
}

func (c cluster) newPulse(ctx context.Context) (*pulse, error) {
	p := &pulse{cluster: c}
	client, ok := c.client.CoreV1().RESTClient().(*rest.RESTClient)
	if !ok {
		return p, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, client.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reaching the API server: %w", err)
	}
	defer response.Body.Close()
	// The header is in whole seconds, so a small difference is none.
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && time.Until(date).Abs() > 2*time.Second {
		p.ahead = time.Until(date)
	}
	return p, nil
}

// now is the time in the cluster. A laptop's clock may be anywhere.
func (p *pulse) now() time.Time { return time.Now().Add(p.ahead) }

// A leader is the pod of the live coordinator, or else why there is none.
type leader struct {
	pod, absence string
}

func (p *pulse) leader(ctx context.Context) (leader, error) {
	namespace := p.cluster.namespace
	lease, err := p.cluster.client.CoordinationV1().Leases(namespace).Get(ctx, protocol.LeaderLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return leader{absence: fmt.Sprintf("no coordinator has run in namespace %s; install Rota, or name its namespace with --namespace", namespace)}, nil
	}
	if err != nil {
		return leader{}, fmt.Errorf("cannot tell whether a coordinator is running: %w", err)
	}
	return p.judge(lease.Spec), nil
}

func (p *pulse) judge(lease coordinationv1.LeaseSpec) leader {
	advice := fmt.Sprintf("see `kubectl -n %s describe deployment rota-coordinator`", p.cluster.namespace)
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return leader{absence: "no coordinator is running; " + advice}
	}
	if !p.renewal.IsZero() && !p.renewal.Equal(lease.RenewTime.Time) {
		p.moved = time.Now()
	}
	p.renewal = lease.RenewTime.Time
	silence := p.now().Sub(p.renewal).Abs() // a renewal far in the future proves nothing either
	if !p.moved.IsZero() {                  // this needs no two clocks to agree
		silence = time.Since(p.moved)
	}
	if silence > time.Duration(*lease.LeaseDurationSeconds)*time.Second {
		return leader{absence: fmt.Sprintf("no coordinator has been heard from for %s; %s", duration.HumanDuration(silence), advice)}
	}
	pod, _, _ := strings.Cut(*lease.HolderIdentity, "_")
	return leader{pod: pod}
}

// A reading is the status as last published, and whether anything keeps it true.
type reading struct {
	status protocol.Status
	// published is false if there is no status at all.
	published bool
	// stale says why the status is not the present state.
	stale string
}

func (p *pulse) read(ctx context.Context) (reading, error) {
	status, err := p.cluster.status(ctx)
	if err != nil && !errors.Is(err, errNoStatus) {
		return reading{}, err
	}
	scrub(&status)
	published := err == nil
	leader, err := p.leader(ctx)
	if leader.absence == "" && !published {
		leader.absence = "the coordinator is running but has not written one; try again, then read its log"
	}
	return reading{status, published, leader.absence}, err
}

// lookInterval is the time between two looks of a command that stays.
const lookInterval = time.Second

// untilNextLook reports whether there is to be one.
func untilNextLook(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(lookInterval):
		return true
	}
}
