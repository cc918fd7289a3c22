package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/protocol"
)

const apiTimeout = 15 * time.Second

// errWatchClosed means that the server ended a watch normally. It is distinct from io.EOF, which is
// also what a request gets from a load balancer with no server behind it.
var errWatchClosed = errors.New("the server closed the watch")

// nodeClient gets, patches and watches the agent's own Node. It uses plain JSON, because
// client-go's typed clients would double the agent's memory on every node.
type nodeClient struct {
	rest *rest.RESTClient
	name string
}

func newNodeClient(cluster *rest.Config, name string) (nodeClient, error) {
	core := schema.GroupVersion{Version: "v1"}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, core) // to decode a Status
	config := rest.CopyConfig(cluster)
	config.APIPath, config.GroupVersion = "/api", &core
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	return nodeClient{rest: client, name: name}, err
}

type nodeMetadata struct {
	ResourceVersion string            `json:"resourceVersion"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations"`
}

func decodeNode(data []byte) (Node, error) {
	var object struct {
		Metadata nodeMetadata `json:"metadata"`
		Spec     struct {
			Unschedulable bool `json:"unschedulable"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return Node{}, fmt.Errorf("decoding the Node: %w", err)
	}
	return Node{
		Current:         true,
		ResourceVersion: object.Metadata.ResourceVersion,
		Labels:          object.Metadata.Labels,
		Annotations:     object.Metadata.Annotations,
		Cordoned:        object.Spec.Unschedulable,
	}, nil
}

func (c nodeClient) get(ctx context.Context) (Node, error) {
	return c.send(ctx, c.rest.Get())
}

func (c nodeClient) patch(ctx context.Context, write WriteReport) (Node, error) {
	body, err := json.Marshal(map[string]nodeMetadata{"metadata": {
		ResourceVersion: write.ResourceVersion,
		Annotations:     map[string]string{protocol.KeyReport: write.Report.Encode()},
	}})
	if err != nil {
		return Node{}, err
	}
	return c.send(ctx, c.rest.Patch(types.MergePatchType).Param("fieldManager", "rota-node-agent").Body(body))
}

// send makes one request for the Node. It turns off client-go's retries, because after a failed
// write the agent must read the Node and decide again, not repeat the same write.
func (c nodeClient) send(ctx context.Context, request *rest.Request) (Node, error) {
	result := request.Resource("nodes").Name(c.name).Timeout(apiTimeout).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return Node{}, err
	}
	body, _ := result.Raw() // its error is the one above, with less detail
	return decodeNode(body)
}

// watch calls onNode with each version of the Node that the server's cache sends. The first of
// those may be old, so with getFirst it begins with a live read. It returns why the watch ended,
// which is errWatchClosed if the server closed it.
//
// The watch starts from the cache, at resourceVersion "0". The Node's own resourceVersion can be
// too old to start from. With no resourceVersion at all, the server fails the watch unless its
// cache catches up with etcd within seconds.
func (c nodeClient) watch(ctx context.Context, getFirst bool, onNode func(Node)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unanswered := time.AfterFunc(apiTimeout, func() { cancel(context.DeadlineExceeded) })
	stream, err := c.rest.Get().Resource("nodes").MaxRetries(0).
		Param("watch", "true").Param("resourceVersion", "0").
		Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", c.name).String()).
		Stream(ctx)
	unanswered.Stop()
	if err != nil {
		return err
	}
	defer stream.Close()
	if getFirst {
		node, err := c.get(ctx)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		onNode(node)
	}
	return readEvents(stream, onNode)
}

func readEvents(stream io.Reader, onNode func(Node)) error {
	for events := json.NewDecoder(stream); ; {
		var event metav1.WatchEvent
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return errWatchClosed
		} else if err != nil {
			return err
		}
		kind := watch.EventType(event.Type)
		if kind == watch.Error {
			var failure apierrors.StatusError
			if err := json.Unmarshal(event.Object.Raw, &failure.ErrStatus); err != nil {
				return err
			}
			return &failure
		}
		node, err := decodeNode(event.Object.Raw)
		if err != nil {
			return err
		}
		if kind == watch.Deleted {
			node = Node{ResourceVersion: node.ResourceVersion}
		}
		onNode(node)
	}
}
