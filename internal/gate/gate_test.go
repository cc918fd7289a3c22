package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/rota/rota/internal/gate"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

const token = "s3cret-token"

func expect(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, token) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func secret(t *testing.T, token, ca string) gate.Credentials {
	credentials, err := gate.ParseCredentials(map[string][]byte{"token": []byte(token), "ca.crt": []byte(ca)})
	assert.NoError(t, err)
	return credentials
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func startPrometheus(t *testing.T, files map[string]string) string {
	prometheus, err := lab.StartPrometheus(t.Context(), t.TempDir(), files)
	assert.NoError(t, err)
	t.Cleanup(prometheus.Kill)
	return prometheus.Address
}

func TestAlertsAndQueries(t *testing.T) {
	t.Parallel()
	rules := []string{"groups:\n- name: all\n  rules:", "{alert: Pending, expr: vector(1), for: 1h}"}
	for name := range strings.FieldsSeq("Watchdog RotaStalled RotationFailed D C B A") {
		rules = append(rules, "{alert: "+name+", expr: vector(1)}")
	}
	address := "http://" + startPrometheus(t, map[string]string{
		"prometheus.yml": "{global: {evaluation_interval: 100ms}, rule_files: [rules.yml]}", "rules.yml": strings.Join(rules, "\n  - "),
	})
	check := func(gates policy.Prometheus) error {
		gates.URL = address
		return gate.Check(t.Context(), gates, gate.Credentials{})
	}
	query := func(queries ...string) policy.Prometheus { return policy.Prometheus{Queries: queries} }
	labtest.Await(t, func() error { return check(query("absent(count(ALERTS) == 8)")) })

	re := regexp.MustCompile
	expect(t, check(policy.Prometheus{}), "alerts A, B, C, D, RotationFailed and 1 more are firing")
	expect(t, check(policy.Prometheus{IgnoreAlerts: re("^[A-D]$")}), "alerts RotationFailed, Watchdog are firing")
	expect(t, check(policy.Prometheus{Alerts: re("^[AB]$"), IgnoreAlerts: re("A")}), "alert B is firing")
	expect(t, check(policy.Prometheus{Alerts: re("Pending|RotaStalled")}), "")
	expect(t, check(query("absent(vector(1))", "nothing[5m]")), "")
	expect(t, check(query("nothing", "vector(0)", "vector(1)")), "query `vector(0)` returns a sample")
	expect(t, check(query("ALERTS[1m]")), "returns a sample")
	expect(t, check(query("1 > bool 2")), "returns a scalar")
	expect(t, check(query("up{")), "parse error")
	expect(t, check(query("ALERTS + on() ALERTS")), "could not execute the query")
	expect(t, gate.Check(t.Context(), policy.Prometheus{URL: address + "/wrong"}, gate.Credentials{}), "404")
}

// Prometheus checks no bearer token itself, so a proxy does, as in a cluster.
func TestTLSAndToken(t *testing.T) {
	t.Parallel()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	assert.NoError(t, err)
	secure := policy.Prometheus{URL: "https://" + startPrometheus(t, map[string]string{
		"prometheus.yml": "{}", "tls.crt": string(chain), "tls.key": string(key),
		"web.yml": "tls_server_config: {cert_file: tls.crt, key_file: tls.key}",
	})}
	expect(t, gate.Check(t.Context(), secure, gate.Credentials{}), "unknown CA")
	expect(t, gate.Check(t.Context(), secure, secret(t, "", "\ufeff"+strings.ReplaceAll(string(chain), "\n", "\r\n"))), "")

	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: startPrometheus(t, map[string]string{"prometheus.yml": "{}"})})
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		upstream.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	ca, err := cert.EncodeCertificates(proxy.Certificate())
	assert.NoError(t, err)
	for typed, want := range map[string]string{token + "\r\n": "", "Bearer " + token: "", "": "denies access", token + "x": "denies access"} {
		expect(t, gate.Check(t.Context(), policy.Prometheus{URL: proxy.URL}, secret(t, typed, string(ca))), want)
	}
}

func TestAGateThatCannotBeEvaluatedIsClosed(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	answer := func(code int, body string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) })
	}
	for want, address := range map[string]string{
		"no redirect is followed": serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP),
		"not a Prometheus API":    answer(200, "<html>Sign in</html>"),
		"may be partial":          answer(200, `{"status":"success","warnings":["x"],"data":{"resultType":"vector","result":[]}}`),
		"bad [token]":             answer(400, `{"status":"error","errorType":"bad_data","error":"bad `+token+`"}`),
		"503":                     answer(503, token),
		"over 8 MiB":              answer(200, strings.Repeat(" ", 9<<20)),
		"speaks http":             strings.Replace(answer(200, ""), "http:", "https:", 1),
	} {
		expect(t, gate.Check(t.Context(), policy.Prometheus{URL: address}, secret(t, token, "")), want)
	}
	if followed.Load() {
		t.Error("the redirect was followed")
	}
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	expect(t, gate.Check(late, policy.Prometheus{URL: elsewhere}, gate.Credentials{}), "did not answer in time")
}

func TestOnlyAWholeAnswerOpensTheGate(t *testing.T) {
	t.Parallel()
	const info = `"PromQL info: metric might not be a counter"`
	for fields, want := range map[string]string{
		`"isPartial":true`:                             "is partial",
		`"isPartial":false`:                            "",
		`"infos":[` + info + `]`:                       "",
		`"warnings":[` + info + `]`:                    "",
		`"warnings":[` + info + `],"isPartial":true`:   "is partial",
		`"warnings":[` + info + `,"a store is down"]`:  "may be partial",
		`"warnings":["PromQL warning: mixed samples"]`: "may be partial",
		`"warnings":["3 more annotations omitted"]`:    "may be partial",
	} {
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"status":"success",%s,"data":{"resultType":"vector","result":[]}}`, fields)
		})
		expect(t, gate.Check(t.Context(), policy.Prometheus{URL: address}, gate.Credentials{}), want)
		expect(t, gate.Check(t.Context(), policy.Prometheus{URL: address, Queries: []string{"up == 0"}}, gate.Credentials{}), want)
	}
}

type keys map[string]string

func (k keys) parse() (gate.Credentials, error) {
	data := map[string][]byte{}
	for key, value := range k {
		data[key] = []byte(value)
	}
	return gate.ParseCredentials(data)
}

func (k keys) check(t *testing.T, address string) error {
	credentials, err := k.parse()
	assert.NoError(t, err)
	return gate.Check(t.Context(), policy.Prometheus{URL: address}, credentials)
}

func TestBasicAuthenticationAndTenant(t *testing.T) {
	t.Parallel()
	const password = token + " with: ü"
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "rota" || given != password || r.Header.Get("X-Scope-OrgID") != "a|b" {
			http.Error(w, "no org id", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[]}}`)
	})
	for _, saved := range []string{"%s", "%s\n", "\ufeff%s\r\n", `"%s"`} {
		as := func(value string) string { return fmt.Sprintf(saved, value) }
		expect(t, keys{"username": as("rota"), "password": as(password), "tenant": as("a|b")}.check(t, address), "")
	}
	expect(t, keys{"username": "rota", "password": password}.check(t, address), "tenant")
	expect(t, keys{"tenant": "a|b"}.check(t, address), "username and password")
	expect(t, keys{"username": "rota", "password": "401"}.check(t, address), "denies access (client error: 401)")
}

func TestEchoedCredentialsAreNotQuoted(t *testing.T) {
	t.Parallel()
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"status":"error","errorType":"bad_data","error":"%s is %s:%s"}`, r.Header.Get("Authorization"), user, password)
	})
	expect(t, keys{"username": "rota", "password": token}.check(t, address), `"Basic [credentials] is rota:[password]"`)
	expect(t, keys{"username": token}.check(t, address), `"Basic [credentials] is [username]:"`)
}

func TestABadSecretIsNamedAndNotQuoted(t *testing.T) {
	const twoLines = token + "\n" + token
	for want, secret := range map[string]keys{
		"a token with a space":         {"token": twoLines},
		"a tenant with a space":        {"tenant": twoLines},
		"a username with a line break": {"username": twoLines},
		"a password with a line break": {"username": "rota", "password": twoLines},
		"a username with a colon":      {"username": "rota:" + token},
		"a password but no username":   {"password": token},
		"both a token and a username":  {"token": token, "username": "rota"},
		"no PEM certificate":           {"ca.crt": twoLines},
		"none of the keys":             {"bearer": token},
	} {
		_, err := secret.parse()
		expect(t, err, want)
	}
}
