package client

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARenewalProvesLifeWhateverItsClock(t *testing.T) {
	var l LeaderCheck
	renewed := func(ago time.Duration) Leader {
		return l.leaderOf(coordinationv1.LeaseSpec{
			HolderIdentity: new("pod_id"), LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-ago))),
		})
	}
	if first, second := renewed(2*time.Hour), renewed(time.Hour); first.Absent == nil || second != (Leader{pod: "pod"}) {
		t.Errorf("got %+v, then %+v", first, second)
	}
}
