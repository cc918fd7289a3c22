package gate

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/rota/rota/internal/protocol"
)

// The keys of the Secret. All but the tenant have the names that Kubernetes gives them in its own
// types of Secret.
const (
	KeyToken    = "token"
	KeyUsername = "username"
	KeyPassword = "password"
	KeyTenant   = "tenant"
	KeyCA       = "ca.crt"
)

// tenantHeader names the tenant to Mimir.
const tenantHeader = "X-Scope-OrgID"

// maxResponseBytes limits a response, so that a query that selects every series cannot exhaust the
// coordinator's memory.
const maxResponseBytes = 8 << 20

// Credentials say who asks Prometheus, and which CAs verify it. The zero value sends nothing, and
// trusts the system's CAs.
type Credentials struct {
	token              string
	username, password string
	tenant             string
	roots              *x509.CertPool
}

// ParseCredentials reads the data of the Secret. Its errors quote none of it.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	refuse := func(fault string) (Credentials, error) {
		return Credentials{}, fmt.Errorf("the Secret %s %s", protocol.PrometheusSecret, fault)
	}
	text := func(key string) string { return protocol.SecretText(data[key]) }

	credentials := Credentials{
		token:    strings.TrimPrefix(text(KeyToken), "Bearer "),
		username: text(KeyUsername),
		password: text(KeyPassword),
		tenant:   text(KeyTenant),
	}
	if fault := credentials.fault(); fault != "" {
		return refuse(fault)
	}
	if ca := text(KeyCA); ca != "" {
		if credentials.roots = x509.NewCertPool(); !credentials.roots.AppendCertsFromPEM([]byte(ca)) {
			return refuse("has a " + KeyCA + " with no PEM certificate in it")
		}
	}
	if credentials == (Credentials{}) {
		return refuse("has none of the keys " + strings.Join([]string{KeyToken, KeyUsername, KeyPassword, KeyTenant}, ", ") + " and " + KeyCA)
	}
	return credentials, nil
}

// fault says why the credentials cannot be sent, or is empty.
func (c Credentials) fault() string {
	const (
		notAWord = " with a space, a line break or a character that is not printable ASCII"
		notALine = " with a line break or another control character"
	)
	outsideWord := func(r rune) bool { return r <= ' ' || r > '~' }
	switch {
	case strings.ContainsFunc(c.token, outsideWord):
		return "has a " + KeyToken + notAWord
	case strings.ContainsFunc(c.tenant, outsideWord):
		return "has a " + KeyTenant + notAWord
	case strings.ContainsFunc(c.username, unicode.IsControl):
		return "has a " + KeyUsername + notALine
	case strings.ContainsFunc(c.password, unicode.IsControl):
		return "has a " + KeyPassword + notALine
	case strings.Contains(c.username, ":"):
		return "has a " + KeyUsername + " with a colon, which basic authentication cannot send"
	case c.password != "" && c.username == "":
		return "has a " + KeyPassword + " but no " + KeyUsername
	case c.token != "" && c.username != "":
		return "has both a " + KeyToken + " and a " + KeyUsername + ", and only one can be sent"
	}
	return ""
}

// basic gives the username and password as basic authentication sends them.
func (c Credentials) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(c.username + ":" + c.password))
}

// redact removes the secrets from a message in which the server may have echoed them. A username
// that has no password is itself the secret.
func (c Credentials) redact(message string) string {
	switch {
	case c.token != "":
		return strings.ReplaceAll(message, c.token, "[token]")
	case c.password != "":
		return strings.NewReplacer(c.basic(), "[credentials]", c.password, "[password]").Replace(message)
	case c.username != "":
		return strings.NewReplacer(c.basic(), "[credentials]", c.username, "[username]").Replace(message)
	}
	return message
}

// client returns an HTTP client for one check, so it keeps no connection open. It follows no
// redirect, so that the credentials are sent only to the URL in the policy.
func (c Credentials) client() *http.Client {
	return &http.Client{
		Transport: transport{c, &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   &tls.Config{RootCAs: c.roots},
			DisableKeepAlives: true,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return errRedirect },
	}
}

// transport adds the credentials to each request, and limits the size of each response.
type transport struct {
	credentials Credentials
	next        http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if t.credentials.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.credentials.token)
	} else if t.credentials.username != "" {
		request.Header.Set("Authorization", "Basic "+t.credentials.basic())
	}
	if t.credentials.tenant != "" {
		request.Header.Set(tenantHeader, t.credentials.tenant)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}
