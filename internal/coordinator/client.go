package coordinator

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// The ceiling on all requests but watches. A full node's evictions fit under it.
const (
	requestsPerSecond = 100
	requestBurst      = 300
)

// clients has the API groups that a coordinator uses. client-go's set of all of
// them would add a third to the program, and so to its memory.
type clients struct {
	apps          *appsv1.AppsV1Client
	authorization *authorizationv1.AuthorizationV1Client
	batch         *batchv1.BatchV1Client
	coordination  *coordinationv1.CoordinationV1Client
	core          *corev1.CoreV1Client
	policy        *policyv1.PolicyV1Client
	storage       *storagev1.StorageV1Client
}

func newClients(config *rest.Config) (*clients, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, requestBurst)
	if err := rest.SetKubernetesDefaults(config); err != nil {
		return nil, err
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var c clients
	var errs [7]error
	c.apps, errs[0] = appsv1.NewForConfigAndClient(config, connection)
	c.authorization, errs[1] = authorizationv1.NewForConfigAndClient(config, connection)
	c.batch, errs[2] = batchv1.NewForConfigAndClient(config, connection)
	c.coordination, errs[3] = coordinationv1.NewForConfigAndClient(config, connection)
	c.core, errs[4] = corev1.NewForConfigAndClient(config, connection)
	c.policy, errs[5] = policyv1.NewForConfigAndClient(config, connection)
	c.storage, errs[6] = storagev1.NewForConfigAndClient(config, connection)
	return &c, cmp.Or(errs[:]...)
}
