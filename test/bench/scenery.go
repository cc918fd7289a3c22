package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
)

const (
	podsPerNode       = 30
	podsPerDeployment = 15
	// oldReplicaSets are those that each Deployment keeps from earlier rollouts.
	oldReplicaSets          = 2
	deploymentsPerNamespace = 50
	imagesPerNode           = 50
)

var (
	//go:embed scenery/node.yaml
	nodeModel []byte
	//go:embed scenery/pod.yaml
	podModel []byte
)

// scenery is the bulk of a large cluster: Nodes with no host, and pods that do not run.
type scenery struct {
	nodes, pods int

	client kubernetes.Interface
	// node and pod have been through the API server, for its defaults and managedFields.
	node *corev1.Node
	pod  *corev1.Pod
	// reports are by node.
	reports []protocol.Report
}

func nodeName(i int) string {
	return fmt.Sprintf("ip-10-20-%d-%d.eu-west-1.compute.internal", i/250, i%250)
}

// build writes to etcd itself, where the API server would need a quarter of an hour.
func (s *scenery) build(ctx context.Context, cp *lab.ControlPlane) error {
	s.client = cp.Client
	if err := s.makeModels(ctx); err != nil {
		return err
	}
	store := newSeeder(ctx, cp)
	for i := range s.nodes {
		store.put("minions", corev1.SchemeGroupVersion, s.newNode(i))
	}
	for i := range s.pods / podsPerDeployment {
		s.addDeployment(store, i)
	}
	return store.flush()
}

func (s *scenery) makeModels(ctx context.Context) (err error) {
	var node corev1.Node
	if err := yaml.UnmarshalStrict(nodeModel, &node); err != nil {
		return err
	}
	for i := range imagesPerNode {
		name := fmt.Sprintf("registry.example.com/shop/service-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":2.41.0"}, SizeBytes: 80 << 20,
		})
	}
	if s.node, err = s.client.CoreV1().Nodes().Create(ctx, &node, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	}
	s.node.Spec.Taints = nil // the one that every new Node gets

	s.pod = &corev1.Pod{}
	if err := yaml.UnmarshalStrict(podModel, s.pod); err != nil {
		return err
	}
	s.pod, err = s.runPod(ctx, "model", nodeName(0))
	return err
}

// runPod takes one of a Job's pods through its three writes, and returns it as it ran.
func (s *scenery) runPod(ctx context.Context, name, node string) (*corev1.Pod, error) {
	pods := s.client.CoreV1().Pods(metav1.NamespaceDefault)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, GenerateName: s.pod.GenerateName, Labels: s.pod.Labels, Annotations: s.pod.Annotations,
			OwnerReferences: ownedBy("batch/v1", "Job", metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()}),
		},
		Spec: s.pod.Spec,
	}
	pod.Spec.NodeName = node
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
	if err != nil {
		return nil, err
	}
	qos := pod.Status.QOSClass
	pod.Status = s.pod.Status
	pod.Status.QOSClass = qos
	if pod, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"}); err != nil {
		return nil, err
	}
	return pod, pods.Delete(ctx, name, *metav1.NewDeleteOptions(0))
}

func (s *scenery) newNode(i int) *corev1.Node {
	node := s.node.DeepCopy()
	node.Name, node.UID = nodeName(i), uuid.NewUUID()
	node.Labels[corev1.LabelHostname], node.Labels[corev1.LabelTopologyZone] = node.Name, fmt.Sprintf("eu-west-1%c", 'a'+i%3)
	node.Status.NodeInfo.BootID, node.Status.NodeInfo.MachineID = string(uuid.NewUUID()), utilrand.String(32)
	s.reports = append(s.reports, protocol.Report{
		BootID: protocol.BootID(node.Status.NodeInfo.BootID), BootTime: time.Now().Add(-time.Hour - rand.N(1000*time.Hour)).Truncate(time.Second),
		OS: "flatcar", Version: standin.DefaultVersion, Updater: protocol.UpdaterIdle, Mode: protocol.ModeManaged,
		Units:  map[protocol.Unit]protocol.UnitState{protocol.Locksmithd: protocol.UnitMasked, protocol.UpdateEngine: protocol.UnitRunning},
		Masked: []protocol.Unit{protocol.Locksmithd},
	})
	node.Annotations[protocol.KeyReport] = s.reports[i].Encode()
	return node
}

func (s *scenery) addDeployment(store *seeder, i int) {
	named := func(name string, labels map[string]string, owners []metav1.OwnerReference) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: fmt.Sprintf("team-%d", i/deploymentsPerNamespace), Name: name, UID: uuid.NewUUID(),
			CreationTimestamp: s.pod.CreationTimestamp, Labels: labels, OwnerReferences: owners,
		}
	}
	name, labels := fmt.Sprintf("checkout-%d", i), maps.Clone(s.pod.Labels)
	labels["app.kubernetes.io/name"] = name
	selector := &metav1.LabelSelector{MatchLabels: labels}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: s.pod.Spec}
	template.Spec.NodeName, template.Spec.Tolerations = "", nil

	deployment := named(name, labels, nil)
	store.put("deployments", appsv1.SchemeGroupVersion, &appsv1.Deployment{
		ObjectMeta: deployment, Spec: appsv1.DeploymentSpec{Replicas: new(int32(podsPerDeployment)), Selector: selector, Template: template},
	})
	var set metav1.ObjectMeta
	for _, replicas := range append(slices.Repeat([]int32{0}, oldReplicaSets), podsPerDeployment) {
		set = named(name+"-"+utilrand.String(10), labels, ownedBy("apps/v1", "Deployment", deployment))
		store.put("replicasets", appsv1.SchemeGroupVersion, &appsv1.ReplicaSet{
			ObjectMeta: set, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: selector, Template: template},
		})
	}
	for replica := range podsPerDeployment {
		pod := *s.pod
		pod.ObjectMeta = named(fmt.Sprintf("%s-%s%02d", set.Name, utilrand.String(3), replica), labels, ownedBy("apps/v1", "ReplicaSet", set))
		pod.Annotations, pod.ManagedFields = s.pod.Annotations, s.pod.ManagedFields
		pod.Spec.NodeName = nodeName((i*podsPerDeployment + replica) % s.nodes)
		store.put("pods", corev1.SchemeGroupVersion, &pod)
	}
}

func ownedBy(apiVersion, kind string, owner metav1.ObjectMeta) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
}
