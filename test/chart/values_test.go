package chart_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rota/rota/test/assert"
)

func podSpecs(t *testing.T, all objects) (agent, coordinator corev1.PodSpec) {
	t.Helper()
	return get[appsv1.DaemonSet](t, all, "DaemonSet/rota-node-agent").Spec.Template.Spec,
		get[appsv1.Deployment](t, all, "Deployment/rota-coordinator").Spec.Template.Spec
}

func assertRefused(t *testing.T, dir, values, badKey string) {
	t.Helper()
	_, err := template(t, dir, values)
	if err == nil || !strings.Contains(err.Error(), "schema") || !strings.Contains(err.Error(), badKey) {
		t.Errorf("%s: want the schema to refuse %s; got %v", values, badKey, err)
	}
}

func TestTheChartPassesLint(t *testing.T) {
	t.Parallel()
	_, err := helm(t, everyOption, "lint", "--strict", "--kube-version=1.30.0", chart)
	assert.NoError(t, err)
}

func TestValuesReachThePodsAndChangeNothingElse(t *testing.T) {
	t.Parallel()
	agent, coordinator := podSpecs(t, render(t, ""))
	for _, spec := range []*corev1.PodSpec{&agent, &coordinator} {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
		spec.Containers[0].Image, spec.Containers[0].ImagePullPolicy = "example.com:5000/rota:1.10", corev1.PullAlways
	}
	agent.Containers[0].Args = append(agent.Containers[0].Args, `--check-command=sh -c "! test -e /a: #b"`)
	agent.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1G")}
	coordinator.Containers[0].Args = append(coordinator.Containers[0].Args, "--log-format=json")
	coordinator.Containers[0].Env = append(coordinator.Containers[0].Env, corev1.EnvVar{Name: "NO_PROXY", Value: ".svc"})
	coordinator.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("500m")
	coordinator.NodeSelector["pool"] = "infra"
	coordinator.Tolerations = append(coordinator.Tolerations, corev1.Toleration{Key: "infra", Value: "true"})

	gotAgent, gotCoordinator := podSpecs(t, render(t, `
image: {repository: "example.com:5000/rota", tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
agent:
  extraArgs: ['--check-command=sh -c "! test -e /a: #b"']
  resources: {limits: {memory: 1000000000}}
coordinator:
  extraArgs: [--log-format=json]
  extraEnv: [{name: NO_PROXY, value: .svc}]
  resources: {requests: {cpu: 0.5}}
  nodeSelector: {pool: infra}
  tolerations: [{key: infra, value: "true"}]
`))
	assert.Equal(t, "agent", gotAgent, agent)
	assert.Equal(t, "coordinator", gotCoordinator, coordinator)
}

func TestTheSELinuxTypeGoesToTheAgentAloneAndOnlyOnRequest(t *testing.T) {
	t.Parallel()
	agent, coordinator := podSpecs(t, render(t, ""))
	assert.Equal(t, "default", agent.SecurityContext.SELinuxOptions, nil)
	agent.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: "spc_t"}

	gotAgent, gotCoordinator := podSpecs(t, render(t, "selinux: {enabled: true}"))
	assert.Equal(t, "agent", gotAgent, agent)
	assert.Equal(t, "coordinator", gotCoordinator, coordinator)
}

func TestADigestPinsTheImage(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("ab", 32)
	for tag, want := range map[string]string{"": "rota@" + digest, "v2": "rota:v2@" + digest} {
		agent, _ := podSpecs(t, render(t, "", "--set=image.tag="+tag+",image.digest="+digest))
		assert.Equal(t, "image", agent.Containers[0].Image, want)
	}
}

func TestEachMonitoringPartComesAloneWithItsLabels(t *testing.T) {
	t.Parallel()
	base := render(t, "")
	for option, key := range map[string]string{
		"podMonitor": "PodMonitor/rota-coordinator", "rules": "PrometheusRule/rota", "dashboard": "ConfigMap/rota-dashboard",
	} {
		added := render(t, "", "--set=monitoring.labels.release=prometheus,monitoring."+option+".enabled=true")
		for existing := range base {
			delete(added, existing)
		}
		assert.Equal(t, "objects of "+option, slices.Collect(maps.Keys(added)), []string{key})
		object := added[key]
		assert.Equal(t, "label of "+key, object.GetLabels()["release"], "prometheus")
	}
}

func TestAMisspeltValueFailsTheInstall(t *testing.T) {
	t.Parallel()
	for values, badKey := range map[string]string{
		"imagePullSecret: []":                       "imagePullSecret",
		"image: {tags: v1}":                         "tags",
		"image: {tag: 1.10}":                        "tag", // YAML reads this as the number 1.1
		"image: {repository: example.com/rota:v1}":  "repository",
		"agent: {resources: {limits: {memroy: 1}}}": "memroy",
		"coordinator: {tolerations: [{efect: a}]}":  "efect",
		"monitoring: {podMonitor: {enable: true}}":  "enable",
	} {
		assertRefused(t, chart, values, badKey)
	}
}

func TestAClusterWithoutAdmissionPoliciesIsRefused(t *testing.T) {
	t.Parallel()
	if _, err := template(t, chart, "", "--kube-version=1.29.9"); err == nil || !strings.Contains(err.Error(), "kubeVersion") {
		t.Errorf("got %v, want a refusal of the version", err)
	}
	render(t, "", "--kube-version=1.30.2-gke.1")
}

func TestTheManualHasEveryValue(t *testing.T) {
	manual, count := read(t, root+"/docs/helm.md"), 0
	for line := range strings.Lines(read(t, root+"/test/promises/promises.txt")) {
		if name, isValue := strings.CutPrefix(strings.TrimSpace(line), "value "); isValue {
			if count++; !strings.Contains(manual, "`"+name+"`") {
				t.Errorf("docs/helm.md lacks %s", name)
			}
		}
	}
	if count == 0 {
		t.Error("promises.txt lists no value")
	}
}
