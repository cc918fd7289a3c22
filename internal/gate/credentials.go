package gate

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

// The keys of the Secret.
const (
	keyToken = "token"
	keyCA    = "ca.crt"
)

// maxResponseBytes limits a response, so that a query that selects every series cannot exhaust the
// coordinator's memory.
const maxResponseBytes = 8 << 20

// Credentials are the bearer token to send to Prometheus, and the CAs to verify it with. The zero
// value sends no token, and trusts the system's CAs.
type Credentials struct {
	token string
	roots *x509.CertPool
}

// ParseCredentials reads the data of the Secret. Its errors quote none of it.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	refuse := func(fault string) (Credentials, error) {
		return Credentials{}, fmt.Errorf("the Secret %s %s", protocol.PrometheusSecret, fault)
	}
	text := func(key string) string { return protocol.Unquote(strings.TrimPrefix(string(data[key]), "\ufeff")) }

	credentials := Credentials{token: strings.TrimPrefix(text(keyToken), "Bearer ")}
	if strings.ContainsFunc(credentials.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return refuse("has a " + keyToken + " with a space, a line break or a character that is not printable ASCII")
	}
	if ca := text(keyCA); ca != "" {
		if credentials.roots = x509.NewCertPool(); !credentials.roots.AppendCertsFromPEM([]byte(ca)) {
			return refuse("has a " + keyCA + " with no PEM certificate in it")
		}
	}
	if credentials == (Credentials{}) {
		return refuse("has neither of the keys " + keyToken + " and " + keyCA)
	}
	return credentials, nil
}

// client returns an HTTP client for one check, so it keeps no connection open. It follows no
// redirect, so that the token is sent only to the URL in the policy.
func (c Credentials) client() *http.Client {
	return &http.Client{
		Transport: transport{c.token, &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   &tls.Config{RootCAs: c.roots},
			DisableKeepAlives: true,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return errRedirect },
	}
}

// transport adds the bearer token to each request, and limits the size of each response.
type transport struct {
	token string
	next  http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}
