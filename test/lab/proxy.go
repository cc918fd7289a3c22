package lab

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rota/rota/internal/protocol"
)

// Fault is what the proxy does to a request. The empty one forwards it.
type Fault string

// The faults of a Proxy.
const (
	// DroppedReply has the API server perform the request, and then breaks the stream.
	DroppedReply    Fault = "dropped reply"
	Unauthorized    Fault = "401"
	TooManyRequests Fault = "429"
	InternalError   Fault = "500"
	// Expired is the answer to a watch after ExpireWatches.
	Expired Fault = "410"
)

// RetryAfter is how long TooManyRequests asks a client to wait.
const RetryAfter = time.Second

// Request is one that the proxy has received.
type Request struct {
	// Client is the agent's node, or coordinator-1 and so on.
	Client                 string
	Method, Path, Selector string
	Watch                  bool
	At                     time.Time
	Fault                  Fault
	// Status is the API server's, or 0 if it has given none.
	Status int
}

// Target names who asks for what, and so is the same for a watch and its successor.
func (r Request) Target() string { return r.Client + " " + r.Path + "?" + r.Selector }

// Elects reports whether the request reads or writes the leader's Lease.
func (r Request) Elects() bool { return strings.HasSuffix(r.Path, "/leases/"+protocol.LeaderLease) }

// Renews reports whether the request made or kept its client the leader.
func (r Request) Renews() bool {
	return r.Elects() && r.Method == http.MethodPut && r.Status == http.StatusOK
}

// Proxy stands between Rota's programs and the API server, on loopback. It has
// no credentials: each program's own token passes through.
type Proxy struct {
	server    *httptest.Server
	upstream  *url.URL
	transport http.RoundTripper

	mu       sync.Mutex
	rule     func(Request) Fault
	requests []*Request
	watches  map[*Request]context.CancelFunc
	expired  map[string]bool // by Target
}

var unlogged = log.New(io.Discard, "", 0)

func startProxy(api *rest.Config) (p *Proxy, err error) {
	p = &Proxy{watches: map[*Request]context.CancelFunc{}, expired: map[string]bool{}}
	if p.upstream, err = url.Parse(api.Host); err != nil {
		return nil, err
	}
	if p.transport, err = rest.TransportFor(rest.AnonymousClientConfig(api)); err != nil {
		return nil, err
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, unlogged
	p.server.StartTLS()
	return p, nil
}

func (p *Proxy) close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// entrance tells clients apart by the start of their path.
func (p *Proxy) entrance(client string) clientcmdapi.Cluster {
	return clientcmdapi.Cluster{
		Server:                   p.server.URL + "/" + client,
		CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}),
	}
}

// Inject has rule choose the fault of each later request, one request at a time. Nil mends the proxy.
func (p *Proxy) Inject(rule func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
}

// CutWatches breaks every open watch.
func (p *Proxy) CutWatches() { p.endWatches(false) }

// ExpireWatches breaks every open watch, and answers the one that resumes it with 410 Gone.
func (p *Proxy) ExpireWatches() { p.endWatches(true) }

func (p *Proxy) endWatches(expire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for request, cut := range p.watches {
		p.expired[request.Target()] = expire
		cut()
	}
	clear(p.watches)
}

// Requests are those that have come in since a moment, in order.
func (p *Proxy) Requests(since time.Time) (requests []Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		if !request.At.Before(since) {
			requests = append(requests, *request)
		}
	}
	return requests
}

// Watches are those that are open, by client.
func (p *Proxy) Watches() map[string][]Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := map[string][]Request{}
	for request := range p.watches {
		if request.Status == http.StatusOK {
			open[request.Client] = append(open[request.Client], *request)
		}
	}
	return open
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cut := context.WithCancel(r.Context())
	defer cut()
	request := p.admit(r, cut)
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, request)
	}()
	switch request.Fault {
	case Unauthorized:
		answer(w, http.StatusUnauthorized, statusOf(apierrors.NewUnauthorized("Unauthorized")))
	case InternalError:
		answer(w, http.StatusInternalServerError, statusOf(apierrors.NewInternalError(io.ErrUnexpectedEOF)))
	case TooManyRequests: // in plain text, as the API server sheds load
		w.Header().Set("Retry-After", strings.TrimSuffix(RetryAfter.String(), "s"))
		http.Error(w, "Too many requests.", http.StatusTooManyRequests)
	case Expired: // inside a watch that has begun, as the API server does
		status := statusOf(apierrors.NewResourceExpired("too old resource version"))
		answer(w, http.StatusOK, metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: status}})
	default:
		p.forward(w, r.WithContext(ctx), request)
	}
}

// admit records a request, and decides its fault.
func (p *Proxy) admit(r *http.Request, cut context.CancelFunc) *Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	client, path, _ := strings.Cut(r.URL.Path[1:], "/")
	query := r.URL.Query()
	request := &Request{
		Client: client, Method: r.Method, Path: "/" + path, At: time.Now(),
		Selector: query.Get("fieldSelector"), Watch: query.Get("watch") == "true",
	}
	if p.rule != nil {
		request.Fault = p.rule(*request)
	}
	if request.Watch && request.Fault == "" {
		if p.expired[request.Target()] {
			request.Fault, p.expired[request.Target()] = Expired, false
		}
		p.watches[request] = cut
	}
	p.requests = append(p.requests, request)
	return request
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, request *Request) {
	(&httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorLog: unlogged,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Path, r.Out.URL.RawPath = request.Path, ""
			r.SetURL(p.upstream)
		},
		ModifyResponse: func(response *http.Response) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			if request.Status = response.StatusCode; request.Fault == DroppedReply {
				return http.ErrAbortHandler
			}
			return nil
		},
		// No 502: the client is to learn nothing of what became of its request.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP(w, r)
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	err.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &err.ErrStatus
}

func answer[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
