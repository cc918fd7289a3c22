package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheScanRunsOnlyWhereTheDatabaseAnswers(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/index/db.json.gz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/cut/", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	server := httptest.NewServer(routes)
	defer server.Close()

	found := errors.New("a vulnerability")
	var out strings.Builder
	scan := func(string) error { return found }
	if err := check(server.URL+"/", &out, scan); !errors.Is(err, found) || out.Len() > 0 {
		t.Errorf("a finding gave %v, and %q", err, &out)
	}
	if err := check("db.example", &out, scan); err == nil || !strings.Contains(err.Error(), variable) {
		t.Errorf("a mistyped address gave %v", err)
	}
	for database, want := range map[string]string{
		server.URL + "/cut": "cannot be reached\n", server.URL + "/other": "answers with status 404\n", "off": "is off\n",
	} {
		out.Reset()
		if err := check(database, &out, scan); err != nil || !strings.HasSuffix(out.String(), want) || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%s: got %v, and %q", database, err, &out)
		}
	}
}
