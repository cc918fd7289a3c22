package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rota/rota/test/lab"
)

// putsPerTransaction keeps within etcd's limits of 128 operations and 1.5 MiB.
const putsPerTransaction = 100

// seeder stores objects as the API server would, through etcd's JSON gateway.
// It keeps its first error for flush.
type seeder struct {
	ctx  context.Context
	etcd *http.Client
	puts []etcdOperation
	err  error
}

type etcdOperation struct {
	Put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	} `json:"request_put"`
}

type storable interface {
	runtime.Object
	metav1.Object
}

var storageFormat = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func newSeeder(ctx context.Context, cp *lab.ControlPlane) *seeder {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", cp.EtcdSocket())
	}
	return &seeder{ctx: ctx, etcd: &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

func (s *seeder) put(prefix string, version schema.GroupVersion, object storable) {
	if s.err != nil {
		return
	}
	object.SetResourceVersion("")
	var operation etcdOperation
	operation.Put.Key = []byte(path.Join("/registry", prefix, object.GetNamespace(), object.GetName()))
	operation.Put.Value, s.err = runtime.Encode(scheme.Codecs.EncoderForVersion(storageFormat, version), object)
	if s.puts = append(s.puts, operation); len(s.puts) == putsPerTransaction {
		s.err = s.flush()
	}
}

func (s *seeder) flush() error {
	if s.err != nil {
		return s.err
	}
	body, err := json.Marshal(map[string][]etcdOperation{"success": s.puts})
	if s.puts = nil; err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, "http://etcd/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := s.etcd.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("etcd answered %s: %s", response.Status, answer)
	}
	return err
}
