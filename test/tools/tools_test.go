package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rota/rota/test/assert"
)

const widget Tool = "widget"

const widgetProgram = "#!/bin/sh\necho widget\n"

var packagedWidget = source{version: "1.2.3", condaPackage: "widgets"}

// bareMachine gives the test an empty cache and an empty PATH, which it returns.
func bareMachine(t *testing.T) (bin string) {
	bin = t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv(CacheVariable, filepath.Join(t.TempDir(), "with space"))
	return bin
}

func assertFinds(t *testing.T, src source) {
	t.Helper()
	path, err := find(t.Context(), widget, src)
	if err != nil {
		t.Error(err)
		return
	}
	content, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 || string(content) != widgetProgram {
		t.Errorf("%s is not the program: %q, %v", path, content, err)
	}
}

func assertFails(t *testing.T, src source, want string) {
	t.Helper()
	_, err := find(t.Context(), widget, src)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

// maker serves files on loopback, and counts the requests.
func maker(t *testing.T, files map[string]string) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if content, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, content)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func releasedWidget(url, member string) source {
	return source{version: "1.2.3", release: release{url: url + "/v{version}/{name}", checksums: url + "/sums", member: member}}
}

func TestPathComesFirstUnlessTheVersionMatters(t *testing.T) {
	assert.NoError(t, os.WriteFile(filepath.Join(bareMachine(t), "widget"), []byte(widgetProgram), 0o755))
	assertFinds(t, packagedWidget)

	pinned := packagedWidget
	pinned.ignorePath = true
	assertFails(t, pinned, "widget is missing: install your system's widgets package, or micromamba")
}

func TestCallersAtOnceShareOneDownload(t *testing.T) {
	bareMachine(t)
	url, requests := maker(t, map[string]string{"/v1.2.3/widget": widgetProgram, "/sums": digest(widgetProgram)})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { assertFinds(t, releasedWidget(url, "")) })
	}
	callers.Wait()
	if n := requests.Load(); n != 2 {
		t.Errorf("%d requests, want one for the program and one for its checksum", n)
	}
}

func TestAProgramIsTakenFromItsArchive(t *testing.T) {
	bareMachine(t)
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	assert.NoError(t, files.AddFS(fstest.MapFS{"widget-1.2.3/README": {}, "widget-1.2.3/widget": {Data: []byte(widgetProgram)}}))
	assert.NoError(t, errors.Join(files.Close(), zipped.Close()))
	url, _ := maker(t, map[string]string{
		"/v1.2.3/widget": archive.String(),
		"/sums":          digest("other") + "  widget.sbom\n" + digest(archive.String()) + "  widget\n",
	})
	assertFails(t, releasedWidget(url, "elsewhere"), "looking for elsewhere")
	assertFinds(t, releasedWidget(url, "{name}-{version}/{name}"))
}

func TestAnUnverifiedDownloadIsNotKept(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"does not match its published checksum": {"/v1.2.3/widget": widgetProgram[:9], "/sums": digest(widgetProgram)},
		"has no checksum for widget":            {"/v1.2.3/widget": widgetProgram, "/sums": digest(widgetProgram) + "  gadget\n"},
		"/sums: 404":                            {"/v1.2.3/widget": widgetProgram},
	} {
		t.Run(want, func(t *testing.T) {
			bareMachine(t)
			url, _ := maker(t, files)
			assertFails(t, releasedWidget(url, ""), want)
			assertFails(t, releasedWidget(url, ""), "install micromamba, or put widget 1.2.3 on PATH")
		})
	}
}

func TestAnInterruptedCondaInstallIsDoneAgain(t *testing.T) {
	bin := bareMachine(t)
	assert.NoError(t, os.WriteFile(filepath.Join(bin, "program"), []byte(widgetProgram), 0o755))
	// This stand-in, like the real one, refuses a prefix that exists. $5 is the prefix.
	standIn := func(ending string) {
		script := "#!/bin/sh\nset -e\nPATH=/usr/bin:/bin\nhere=$(dirname \"$0\")\necho \"$@\" >>\"$here/calls\"\n" +
			"test ! -e \"$5\"\nmkdir -p \"$5/bin\"\n" + ending
		assert.NoError(t, os.WriteFile(filepath.Join(bin, "mamba"), []byte(script), 0o755))
	}
	standIn(`: >"$5/bin/widget"; kill -KILL $$`)
	assertFails(t, packagedWidget, "widgets.log")
	standIn(`cp "$here/program" "$5/bin/widget"`)
	assertFinds(t, packagedWidget)
	assertFinds(t, packagedWidget)

	calls, err := os.ReadFile(filepath.Join(bin, "calls"))
	assert.NoError(t, err)
	if n := strings.Count(string(calls), "--override-channels --channel conda-forge widgets==1.2.3\n"); n != 2 {
		t.Errorf("want two pinned installs from conda-forge alone, got:\n%s", calls)
	}
}

func TestWaitingForAnotherInstallCanBeCancelled(t *testing.T) {
	bareMachine(t)
	lock, err := lockCache(t.Context(), os.Getenv(CacheVariable))
	assert.NoError(t, err)
	defer lock.Close()
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	if _, err := find(ctx, widget, packagedWidget); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}
