package clustercache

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

// The rate limit for all requests except watches. The burst is large enough to evict every pod of a
// full node.
const (
	requestsPerSecond = 200
	requestBurst      = 300
)

// Clients has a client for each API group that the coordinator uses. client-go's full clientset
// would make the program a third larger, and its memory with it.
type Clients struct {
	Apps          *appsv1.AppsV1Client
	Authorization *authorizationv1.AuthorizationV1Client
	Batch         *batchv1.BatchV1Client
	Coordination  *coordinationv1.CoordinationV1Client
	Core          *corev1.CoreV1Client
	Policy        *policyv1.PolicyV1Client
	Storage       *storagev1.StorageV1Client
}

// NewClients returns clients that share one connection and one rate limit.
func NewClients(config *rest.Config) (*Clients, error) {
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
	var c Clients
	var errs [7]error
	c.Apps, errs[0] = appsv1.NewForConfigAndClient(config, connection)
	c.Authorization, errs[1] = authorizationv1.NewForConfigAndClient(config, connection)
	c.Batch, errs[2] = batchv1.NewForConfigAndClient(config, connection)
	c.Coordination, errs[3] = coordinationv1.NewForConfigAndClient(config, connection)
	c.Core, errs[4] = corev1.NewForConfigAndClient(config, connection)
	c.Policy, errs[5] = policyv1.NewForConfigAndClient(config, connection)
	c.Storage, errs[6] = storagev1.NewForConfigAndClient(config, connection)
	return &c, cmp.Or(errs[:]...)
}
