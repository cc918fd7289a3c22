package drain_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/pkg/drain"
)

func answerWith(err *apierrors.StatusError) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status := err.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

// A real API server cannot be made to give these answers on cue.
func TestNoFaultPassesForAnEvictionOrIsRetried(t *testing.T) {
	budgets := policyv1.Resource("poddisruptionbudgets")
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		want   drain.Why
	}{
		"a proxy's 404":      {http.NotFound, drain.Unanswered},
		"a dropped request":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, drain.Unanswered},
		"a timeout":          {answerWith(apierrors.NewTimeoutError("etcd is slow", 1)), drain.Unanswered},
		"etcd's timeout":     {answerWith(apierrors.NewInternalError(errors.New("etcdserver: request timed out"))), drain.Unanswered},
		"a dead webhook":     {answerWith(apierrors.NewInternalError(errors.New(`failed calling webhook "guard"`))), drain.Refused},
		"throttling":         {answerWith(apierrors.NewTooManyRequests("slow down", 1)), drain.Refused},
		"a contended budget": {answerWith(apierrors.NewConflict(budgets, "web", errors.New("modified"))), drain.Budget},
		"a vanishing budget": {answerWith(apierrors.NewNotFound(budgets, "web")), drain.Budget},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				test.answer(w, r)
			}))
			defer server.Close()

			client := corev1client.NewForConfigOrDie(&rest.Config{Host: server.URL})
			assertRemaining(t, drain.Pass(t.Context(), client, drain.Rules{}, []drain.Pod{described("web")}), whys{"web": test.want})
			if n := requests.Load(); n != 1 {
				t.Errorf("%d requests, want 1", n)
			}
		})
	}
}
