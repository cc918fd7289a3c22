package fleetlock_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/fleetlock"
	"github.com/rota/rota/test/assert"
)

func body(id string) string { return `{"client_params":{"id":"` + id + `","group":"default"}}` }

func ask(server *fleetlock.Server, method, path, header, body string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("fleet-lock-protocol", header)
	server.ServeHTTP(response, request)
	return response
}

func TestAnswers(t *testing.T) {
	const lock, unlock, post = "/v1/pre-reboot", "/v1/steady-state", http.MethodPost
	for name, test := range map[string]struct{ method, path, header, body, want string }{
		"a reboot":                   {post, lock, "true", body("a"), "423 lock_held"},
		"a steady host":              {post, unlock, "true", body("a"), "200 "},
		"a base URL with a slash":    {post, "/" + unlock, "true", body("a"), "200 "},
		"a base URL with a path":     {post, "/fleetlock" + lock, "true", body("a"), "423 lock_held"},
		"a field of a later version": {post, unlock, "true", `{"client_params":{"id":"a","group":"b","version":"1"}}`, "200 "},
		"another path":               {post, "/v2/pre-reboot", "true", body("a"), "404 not_found"},
		"GET":                        {http.MethodGet, lock, "true", "", "405 method_not_allowed"},
		"OPTIONS":                    {http.MethodOptions, lock, "true", "", "405 method_not_allowed"},
		"no header":                  {post, unlock, "", body("a"), "400 missing_header"},
		"a wrong header":             {post, lock, "false", body("a"), "400 missing_header"},
		"no body":                    {post, lock, "true", "", "400 decode_error"},
		"text after the body":        {post, unlock, "true", body("a") + "x", "400 decode_error"},
		"no id":                      {post, unlock, "true", body(""), "400 decode_error"},
		"a long id":                  {post, lock, "true", body(strings.Repeat("a", 257)), "400 decode_error"},
		"a bad group":                {post, unlock, "true", `{"client_params":{"id":"a","group":"a b"}}`, "400 decode_error"},
		"a large body":               {post, unlock, "true", strings.Repeat(" ", 1<<20) + body("a"), "400 decode_error"},
	} {
		response := ask(&fleetlock.Server{}, test.method, test.path, test.header, test.body)
		var failure struct{ Kind, Value string }
		if response.Code != http.StatusOK {
			assert.NoError(t, json.Unmarshal(response.Body.Bytes(), &failure))
			assert.Equal(t, name+" has a sentence", failure.Value != "", true)
		}
		assert.Equal(t, name, fmt.Sprint(response.Code, " ", failure.Kind), test.want)
	}
}

func TestOnlyRequestsForARebootAreRememberedAndNotWithoutLimit(t *testing.T) {
	server := &fleetlock.Server{}
	ask(server, http.MethodPost, "/v1/steady-state", "true", body("steady"))
	ask(server, http.MethodPost, "/v1/pre-reboot", "true", body("waiting"))
	if asked := server.Asked(); len(asked) != 1 || asked["waiting"].IsZero() {
		t.Errorf("remembered %v", asked)
	}
	for i := range 25_000 {
		assert.Equal(t, "status", ask(server, http.MethodPost, "/v1/pre-reboot", "true", body(fmt.Sprint(i))).Code, http.StatusLocked)
	}
	if asked := server.Asked(); len(asked) > 20_000 || asked["24999"].IsZero() {
		t.Errorf("remembered %d clients, and the last at %s", len(asked), asked["24999"])
	}
}

func TestTheClientsAreCopiedOnlyAfterOneHasAsked(t *testing.T) {
	server := &fleetlock.Server{}
	ask(server, http.MethodPost, "/v1/pre-reboot", "true", body("first"))
	before := server.Asked()
	assert.Equal(t, "allocations", testing.AllocsPerRun(10, func() { server.Asked() }), 0)
	ask(server, http.MethodPost, "/v1/pre-reboot", "true", body("second"))
	assert.Equal(t, "clients before and after", []int{len(before), len(server.Asked())}, []int{1, 2})
}

// The two ids are a pair from the tests of poseidon's fleetlock.
func TestANodeIsKnownByZincatisID(t *testing.T) {
	for _, machineID := range []string{"1c09ca98649c4c7abc779cd04c96812e", "1C09CA98-649C-4C7A-BC77-9CD04C96812E"} {
		ids := (&cluster.Node{Name: "a", MachineID: machineID}).FleetLockIDs()
		if !slices.Contains(ids, "978a225b3d7b40e9acd7ce9b62f68444") || !slices.Contains(ids, "1c09ca98649c4c7abc779cd04c96812e") {
			t.Errorf("%s gives %v", machineID, ids)
		}
	}
}
