package replacement_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/cert"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/replacement"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

const (
	containers = "containers: [{name: app, image: app}]"
	customPod  = "{metadata: {name: custom, ownerReferences: [{apiVersion: example.com/v1, kind: DB, name: db, uid: db, controller: true}]}, " +
		"spec: {nodeName: a, " + containers + "}}"
)

type scene struct {
	*lab.Cluster
	t *testing.T
}

func (s scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func create[Object any](s scene, send func(context.Context, *Object, metav1.CreateOptions) (*Object, error), text string) *Object {
	s.t.Helper()
	object := new(Object)
	s.must(yaml.UnmarshalStrict([]byte(text), object))
	object, err := send(s.t.Context(), object, metav1.CreateOptions{})
	s.must(err)
	return object
}

// expect waits, since admission takes a moment to learn of a change.
func (s scene) expect(prefix, want string) {
	s.t.Helper()
	labtest.Await(s.t, func() error {
		list, err := s.Client.CoreV1().Pods(s.Namespace).List(s.t.Context(), metav1.ListOptions{})
		s.must(err)
		for _, pod := range list.Items {
			if strings.HasPrefix(pod.Name, prefix) {
				api := replacement.API{Core: s.Client.CoreV1(), Apps: s.Client.AppsV1(), Batch: s.Client.BatchV1()}
				err := replacement.Check(s.t.Context(), api, []*cluster.Pod{cluster.PodOf(&pod)})
				if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), pod.Name)) {
					return fmt.Errorf("%s: want %q, got %w", pod.Name, want, err)
				}
				return nil
			}
		}
		return fmt.Errorf("no pod %s", prefix)
	})
}

func (s scene) expectAll(want string) {
	s.t.Helper()
	for _, prefix := range []string{"replicas-", "stateful-0", "job-", "custom"} {
		s.expect(prefix, want)
	}
	s.expect("bare", "")
}

func newScene(t *testing.T) scene {
	s := scene{labtest.Cluster(t), t}
	apps, pods := s.Client.AppsV1(), s.Client.CoreV1().Pods(s.Namespace)
	create(s, apps.ReplicaSets(s.Namespace).Create,
		"{metadata: {name: replicas}, spec: {selector: {matchLabels: {app: r}}, template: {metadata: {labels: {app: r}}, spec: {"+containers+"}}}}")
	create(s, apps.StatefulSets(s.Namespace).Create, `{metadata: {name: stateful}, spec: {selector: {matchLabels: {app: s}},
		template: {metadata: {labels: {app: s}}, spec: {containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}]}},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
	create(s, s.Client.BatchV1().Jobs(s.Namespace).Create, "{metadata: {name: job}, spec: {template: {spec: {restartPolicy: Never, "+containers+"}}}}")
	create(s, pods.Create, customPod)
	create(s, pods.Create, "{metadata: {name: bare}, spec: {"+containers+"}}")
	s.expectAll("")
	return s
}

// here selects the scene's namespace, as admission rules outlive the test.
func (s scene) here() string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + s.Namespace + "}}"
}

const podCreates = `[{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]`

func TestPodSecurityTightened(t *testing.T) {
	s := newScene(t)
	_, err := s.Client.CoreV1().Namespaces().Patch(t.Context(), s.Namespace, types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), metav1.PatchOptions{})
	s.must(err)
	s.expectAll("violates PodSecurity")
}

func TestValidatingPolicyJudgesThePresentTemplate(t *testing.T) {
	s := newScene(t)
	admission := s.Client.AdmissionregistrationV1()
	create(s, admission.ValidatingAdmissionPolicies().Create, "{metadata: {name: team}, spec: {matchConstraints: {resourceRules: "+podCreates+", "+s.here()+
		`}, validations: [{expression: "object.metadata.?labels.team.hasValue()", message: name a team}]}}`)
	create(s, admission.ValidatingAdmissionPolicyBindings().Create, "{metadata: {name: team}, spec: {policyName: team, validationActions: [Deny]}}")
	s.expectAll("name a team")

	_, err := s.Client.AppsV1().ReplicaSets(s.Namespace).Patch(t.Context(), "replicas", types.MergePatchType,
		[]byte(`{"spec":{"template":{"metadata":{"labels":{"team":"a"}}}}}`), metav1.PatchOptions{})
	s.must(err)
	s.expect("replicas-", "")
}

func TestQuotaRefusesOnlyWhatAnEvictionCannotCure(t *testing.T) {
	s := newScene(t)
	quotas := s.Client.CoreV1().ResourceQuotas(s.Namespace)
	fill := func(resource string) {
		quota := create(s, quotas.Create, fmt.Sprintf("{metadata: {name: %s}, spec: {hard: {%[1]s: 1}}}", resource))
		quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
		_, err := quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
		s.must(err)
	}
	fill("pods")
	labtest.Await(t, func() error {
		if _, err := s.tryPod(); !strings.Contains(fmt.Sprint(err), "exceeded quota") {
			return fmt.Errorf("the quota is not full: %w", err)
		}
		return nil
	})
	s.expectAll("")
	fill("limits.cpu")
	s.expectAll("must specify limits.cpu")
}

func (s scene) tryPod() (*corev1.Pod, error) {
	return s.Client.CoreV1().Pods(s.Namespace).Create(s.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func TestASidecarIsNotInjectedTwice(t *testing.T) {
	s := scene{labtest.Cluster(t), t}
	injector := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{
				UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
				Patch: []byte(`[{"op":"add","path":"/spec/containers/-","value":{"name":"sidecar","image":"sidecar"}}]`),
			}
			_ = json.NewEncoder(w).Encode(review) // the API server reports a failure
		}
	}))
	t.Cleanup(injector.Close)
	ca, err := cert.EncodeCertificates(injector.Certificate())
	s.must(err)
	create(s, s.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create, fmt.Sprintf(
		"{metadata: {name: inject}, webhooks: [{name: inject.example.com, sideEffects: None, admissionReviewVersions: [v1], "+
			"rules: %s, %s, clientConfig: {url: %q, caBundle: %q}}]}", podCreates, s.here(), injector.URL, base64.StdEncoding.EncodeToString(ca)))
	labtest.Await(t, func() error {
		if pod, err := s.tryPod(); err != nil || len(pod.Spec.Containers) != 2 {
			return fmt.Errorf("no sidecar yet: %w", err)
		}
		return nil
	})
	create(s, s.Client.CoreV1().Pods(s.Namespace).Create, customPod)
	s.expect("custom", "")
}
