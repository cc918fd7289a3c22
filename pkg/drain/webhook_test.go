package drain_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/rota/rota/pkg/drain"
	"github.com/rota/rota/test/lab/labtest"
)

const denial = "the operator will move this pod"

// denyWithCodeInName denies the eviction of a pod such as code-500 with the code in its name.
func denyWithCodeInName(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	code, _ := strconv.ParseInt(strings.TrimPrefix(review.Request.Name, "code-"), 10, 32)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Code: int32(code), Message: denial}}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

// guardEvictions puts a webhook in front of the namespace's evictions, and waits until the API server calls it.
func (n node) guardEvictions(webhook http.HandlerFunc) {
	n.t.Helper()
	server := httptest.NewTLSServer(webhook)
	n.t.Cleanup(server.Close)
	ca, err := cert.EncodeCertificates(server.Certificate())
	n.must(err)

	configurations := n.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err = configurations.Create(n.t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: n.Namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:                    "guard.example.com",
			ClientConfig:            registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: ca},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: n.Namespace}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
			}},
		}},
	}, metav1.CreateOptions{})
	n.must(err)
	n.t.Cleanup(func() { n.must(configurations.Delete(context.Background(), n.Namespace, metav1.DeleteOptions{})) })

	labtest.Await(n.t, func() error {
		err := n.pods.EvictV1(n.t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: n.Namespace, Name: "absent"}})
		if answer := fmt.Sprint(err); !strings.Contains(answer, "guard.example.com") {
			return fmt.Errorf("the webhook is not called yet, and the answer is %s", answer)
		}
		return nil
	})
}

func TestAWebhooksDenialIsARefusalWhateverItsCode(t *testing.T) {
	n := newNode(t)
	want := whys{}
	for _, code := range []int{0, 403, 404, 409, 429, 500, 503, 504} {
		name := fmt.Sprint("code-", code)
		n.run(name)
		want[name] = drain.Refused
	}
	n.guardEvictions(denyWithCodeInName)

	for _, remaining := range n.pass(want).Remaining {
		if got := remaining.Err.Error(); !strings.Contains(got, "guard.example.com") || !strings.Contains(got, denial) {
			t.Errorf("the error for %s does not name and quote the webhook: %s", remaining.Pod, got)
		}
		n.assertUntouched(remaining.Pod.Name)
	}
}
