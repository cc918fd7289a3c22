package drain_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/pkg/drain"
)

// A trait sets a pod apart from an ordinary one.
type trait func(*corev1.Pod)

func ownedBy(kind string) trait {
	return func(p *corev1.Pod) { p.OwnerReferences[0].Kind = kind }
}

func inPhase(phase corev1.PodPhase) trait {
	return func(p *corev1.Pod) { p.Status.Phase = phase }
}

func withPriority(priority int32) trait {
	return func(p *corev1.Pod) { p.Spec.Priority = &priority }
}

func labelled(key string) trait {
	return func(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, key, "yes") }
}

func bare(p *corev1.Pod)         { p.OwnerReferences = nil }
func uncontrolled(p *corev1.Pod) { p.OwnerReferences[0].Controller = nil }
func terminating(p *corev1.Pod)  { p.DeletionTimestamp = new(metav1.Now()) }

func mirror(p *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, corev1.MirrorPodAnnotationKey, "")
}

func emptyDir(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func newPod(name string, traits ...trait) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "example.com/v1", Kind: "Shop", Name: "shop", UID: "shop", Controller: new(true)},
		}},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	for _, apply := range traits {
		apply(pod)
	}
	return pod
}

func described(name string, traits ...trait) drain.Pod {
	return drain.Describe(newPod(name, traits...))
}

// whys maps each pod that remains to the reason.
type whys map[string]drain.Why

func whysOf(result drain.Result) whys {
	got := whys{}
	for _, remaining := range result.Remaining {
		got[remaining.Pod.Name] = remaining.Why
	}
	return got
}

func TestClassify(t *testing.T) {
	rules := drain.Rules{Skip: []labels.Selector{labels.Nothing(), labels.SelectorFromSet(labels.Set{"skip": "yes"})}}
	for _, test := range []struct {
		pod   drain.Pod
		class drain.Class
		stays bool
	}{
		{described("replica", ownedBy("ReplicaSet")), drain.Ordinary, false},
		{described("pending", inPhase(corev1.PodPending)), drain.Ordinary, false},
		{described("running job", ownedBy("Job")), drain.Ordinary, false},
		{described("other label", labelled("web")), drain.Ordinary, false},
		{described("daemon", ownedBy("DaemonSet"), emptyDir), drain.DaemonSet, true},
		{described("terminating daemon", ownedBy("DaemonSet"), terminating), drain.DaemonSet, true},
		{described("static", mirror, bare), drain.Mirror, true},
		{described("succeeded", inPhase(corev1.PodSucceeded), bare), drain.Finished, true},
		{described("failed, held by a finalizer", inPhase(corev1.PodFailed), terminating), drain.Finished, true},
		{described("skipped", labelled("skip"), bare, terminating), drain.Skipped, true},
		{described("terminating", terminating, bare), drain.Terminating, false},
		{described("bare", bare, emptyDir), drain.Ordinary, false},
		{described("owner is not its controller", ownedBy("DaemonSet"), uncontrolled), drain.Ordinary, false},
		{described("scratch", emptyDir), drain.Ordinary, false},
	} {
		if class := rules.Classify(test.pod); class != test.class || class.Stays() != test.stays {
			t.Errorf("%s: %s, stays %t; want %s, %t", test.pod.Name, class, class.Stays(), test.class, test.stays)
		}
	}
}

func TestPlan(t *testing.T) {
	web, dns := described("web"), described("dns", withPriority(2_000_000_000))
	daemon := described("daemon", ownedBy("DaemonSet"))
	debug := described("debug", bare, emptyDir)
	for name, test := range map[string]struct {
		rules  drain.Rules
		pods   []drain.Pod
		evict  []string
		remain whys
	}{
		"pods that stay do not remain": {pods: []drain.Pod{daemon}, remain: whys{}},
		"evictions are in order of name, whatever an ordinary priority": {
			pods: []drain.Pod{web, described("api", withPriority(1_000_000_000))}, evict: []string{"api", "web"}, remain: whys{},
		},
		"a critical pod waits for an ordinary one": {
			pods: []drain.Pod{dns, web}, evict: []string{"web"}, remain: whys{"dns": drain.Deferred},
		},
		"a critical pod waits while an ordinary one shuts down": {
			pods: []drain.Pod{dns, described("web", terminating)}, remain: whys{"dns": drain.Deferred, "web": drain.Leaving},
		},
		"a critical pod does not wait for one that stays": {pods: []drain.Pod{dns, daemon}, evict: []string{"dns"}, remain: whys{}},
		"a protected pod spares the others": {
			pods: []drain.Pod{web, debug}, remain: whys{"debug": drain.Bare, "web": drain.Deferred},
		},
		"allowing bare pods does not give up their data": {
			rules: drain.Rules{EvictBare: true},
			pods:  []drain.Pod{web, debug}, remain: whys{"debug": drain.EmptyDir, "web": drain.Deferred},
		},
		"an owner that is not its controller leaves a pod bare": {
			pods: []drain.Pod{described("owned", ownedBy("DaemonSet"), uncontrolled)}, remain: whys{"owned": drain.Bare},
		},
		"allowing both": {
			rules: drain.Rules{EvictBare: true, EvictEmptyDir: true},
			pods:  []drain.Pod{debug}, evict: []string{"debug"}, remain: whys{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			due, rest := test.rules.Plan(test.pods)
			var evict []string
			for _, pod := range due {
				evict = append(evict, pod.Name)
			}
			if diff := cmp.Diff(test.evict, evict) + cmp.Diff(test.remain, whysOf(rest)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestOpenShiftsGuardPodsAreNotBare(t *testing.T) {
	for namespace, protected := range map[string]bool{"openshift-etcd": false, "shop": true} {
		pod := newPod("guard", bare)
		pod.Namespace, pod.Labels = namespace, map[string]string{"app": "guard"}
		if _, got := (drain.Rules{}).Protects(drain.Describe(pod)); got != protected {
			t.Errorf("in %s: protected is %t, want %t", namespace, got, protected)
		}
	}
}
