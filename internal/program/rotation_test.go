package program

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// kubelet's kubeconfig names one file that holds both the certificate and its key. kubelet replaces that file on rotation.
func TestARotatedCertificateIsUsed(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		w.Header().Set("Client", r.TLS.PeerCertificates[0].DNSNames[0])
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	kubeconfig, current := filepath.Join(dir, "kubelet.conf"), filepath.Join(dir, "current.pem")
	issue := func(name string) {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		must(errors.Join(err, os.WriteFile(current+".new", append(certificate, key...), 0o600), os.Rename(current+".new", current)))
	}
	must(os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: {client-certificate: current.pem, client-key: current.pem}}]
contexts: [{name: c, context: {cluster: c, user: u}}]
current-context: c
`, server.URL), 0o600))
	issue("old")
	config, err := ClusterConfig(kubeconfig)
	must(err)
	client, err := rest.HTTPClientFor(config)
	must(err)
	awaitSeen := func(name string) {
		t.Helper()
		must(wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
			must(err)
			response, err := client.Do(request)
			if err != nil {
				return false, nil //nolint:nilerr // a rotation may close the connection
			}
			return response.Header.Get("Client") == name, response.Body.Close()
		}))
	}

	awaitSeen("old")
	issue("new")
	awaitSeen("new")
}
