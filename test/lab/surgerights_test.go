package lab_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

func TestSurgeRightsMoveOnlyThePodsHash(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Components: []lab.Component{lab.Surge, lab.CheckReplacements}})
	s.Coordinators[0].Kill() // It would put back the surged pods below.
	ctx, dryRun := t.Context(), []string{metav1.DryRunAll}
	coordinator := asCoordinator(s)
	pods := coordinator.Pods(s.Namespace)

	const record = `{"format":1,"hash":"abc","turn":"1"}`
	hash, surged := map[string]string{"app": "web", "pod-template-hash": "abc"}, map[string]string{"note": "a", "rota/surged": record}
	ownedBy := func(apiVersion, kind string, controller bool) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "web", UID: "1", Controller: &controller}}
	}
	replicaSet := ownedBy("apps/v1", "ReplicaSet", true)
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}}
	for _, meta := range []metav1.ObjectMeta{
		{Name: "owned", Labels: hash, OwnerReferences: replicaSet},
		{Name: "surged", Annotations: surged},
		{Name: "returned", Labels: hash, Annotations: surged, OwnerReferences: replicaSet},
		{Name: "plain"},
		{Name: "bare", Labels: hash},
		{Name: "stateful", Labels: hash, OwnerReferences: ownedBy("apps/v1", "StatefulSet", true)},
		{Name: "foreign", Labels: hash, OwnerReferences: ownedBy("example.com/v1", "ReplicaSet", true)},
		{Name: "uncontrolled", Labels: hash, OwnerReferences: ownedBy("apps/v1", "ReplicaSet", false)},
	} {
		_, err := s.Client.CoreV1().Pods(s.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
		s.Must(err)
	}
	try := func(pod, patch string) error {
		_, err := pods.Patch(ctx, pod, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	change := func(labels, annotations string) string {
		return fmt.Sprintf(`{"metadata":{"labels":{%s},"annotations":{%s}}}`, labels, annotations)
	}
	recording := func(text string) string { return fmt.Sprintf(`"rota/surged":%q`, text) }
	const noHash, oldHash, otherHash, noRecord = `"pod-template-hash":null`, `"pod-template-hash":"abc"`, `"pod-template-hash":"ab"`, `"rota/surged":null`
	surge, otherRecord := change(noHash, recording(record)), recording(`{"format":1,"hash":"ab","turn":"1"}`)
	s.Await(func() error {
		if try("plain", change(`"a":"b"`, "")) == nil {
			return errors.New("no admission policy confines the coordinator")
		}
		return nil
	})

	for _, test := range []struct{ name, pod, patch, refusal string }{
		{"an image", "owned", `{"spec":{"containers":[{"name":"web","image":"other"}]}}`, "spec"},
		{"a deadline", "owned", `{"spec":{"activeDeadlineSeconds":1}}`, "spec"},
		{"a finalizer", "owned", `{"metadata":{"finalizers":["example.com/x"]}}`, "finalizers"},
		{"no owner", "owned", `{"metadata":{"ownerReferences":null}}`, "ownerReferences"},
		{"generateName", "owned", `{"metadata":{"generateName":"x"}}`, "generateName"},
		{"a surge with a new label", "owned", change(noHash+`,"a":""`, recording(record)), "no label"},
		{"a changed label", "owned", change(`"app":"db"`, ""), "no label"},
		{"a removed label", "owned", change(`"app":null`, ""), "no label"},
		{"a surge with a new annotation", "owned", change(noHash, recording(record)+`,"a":""`), "no annotation"},
		{"a changed annotation", "surged", change("", `"note":"b"`), "no annotation"},
		{"a removed annotation", "surged", change("", `"note":null`), "no annotation"},
		{"a changed hash", "returned", change(otherHash, ""), "the value of"},
		{"a surge of a bare pod", "bare", surge, "a ReplicaSet controls"},
		{"a surge of a StatefulSet's pod", "stateful", surge, "a ReplicaSet controls"},
		{"a surge under another group's kind", "foreign", surge, "a ReplicaSet controls"},
		{"a surge under an owner that is no controller", "uncontrolled", surge, "a ReplicaSet controls"},
		{"a surge with no record", "owned", change(noHash, ""), "records its value"},
		{"a surge that drops the record", "returned", change(noHash, noRecord), "records its value"},
		{"a surge that records another hash", "owned", change(noHash, otherRecord), "records its value"},
		{"a surge that records a longer hash", "owned", change(noHash, recording(`{"format":1,"hash":"abcd","turn":"1"}`)), "records its value"},
		{"a hash with no record", "plain", change(oldHash, ""), "already records"},
		{"a hash with a new record", "plain", change(oldHash, recording(record)), "already records"},
		{"another hash than the recorded one", "surged", change(otherHash, ""), "already records"},
		{"a record on a pod that keeps its hash", "owned", change("", recording(record)), "may set"},
		{"a record on a pod with no hash", "plain", change("", recording(record)), "may set"},
		{"a changed record", "surged", change("", otherRecord), "may set"},
		{"a record changed as the hash returns", "surged", change(oldHash, otherRecord), "may set"},
		{"a record removed before the hash returns", "surged", change("", noRecord), "is back"},
		{"a record removed as the hash returns", "surged", change(oldHash, noRecord), "is back"},
	} {
		expectRefusal(t, test.name, try(test.pod, test.patch), test.refusal)
	}
	// This group passes RBAC, so that only the policy can refuse.
	_, err := asCoordinator(s, "system:masters").Pods(s.Namespace).
		Patch(ctx, "owned", types.MergePatchType, []byte(`{"status":{"phase":"Failed"}}`), metav1.PatchOptions{}, "status")
	expectRefusal(t, "a status", err, "subresources")

	// A second surge may come before the record of the first has gone.
	assert.NoError(t, try("returned", change(noHash, recording(`{"format":1,"hash":"abc","turn":"2"}`))))
	// A surge, its back-out and a second surge follow. Each is sent twice, as after a lost reply.
	for _, patch := range []string{surge, change(oldHash, ""), change("", noRecord), surge} {
		for range 2 {
			_, err := pods.Patch(ctx, "owned", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			assert.NoError(t, err)
		}
	}
	pod, err := pods.Get(ctx, "owned", metav1.GetOptions{})
	assert.NoError(t, err)
	assert.Equal(t, "labels", pod.Labels, map[string]string{"app": "web"})
	assert.Equal(t, "annotations", pod.Annotations, map[string]string{"rota/surged": record})

	assert.NoError(t, pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "owned"}}))
	_, err = pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec}, metav1.CreateOptions{DryRun: dryRun})
	assert.NoError(t, err)
	_, err = coordinator.Services(s.Namespace).List(ctx, metav1.ListOptions{})
	assert.NoError(t, err)
}

// asCoordinator acts as the coordinator's service account, in these groups if any are given.
func asCoordinator(s *labtest.Story, groups ...string) typedcorev1.CoreV1Interface {
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + protocol.DefaultNamespace + ":" + coordinatorName, Groups: groups}
	client, err := kubernetes.NewForConfig(config)
	s.Must(err)
	return client.CoreV1()
}
