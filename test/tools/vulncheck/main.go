// Command vulncheck runs govulncheck, or says in one line that its database is out of reach.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	scanner         = "golang.org/x/vuln/cmd/govulncheck@v1.10.0"
	defaultDatabase = "https://vuln.go.dev"
	variable        = "ROTA_VULNDB"
	// patience is for a network that drops packets. With none at all, the request fails at once.
	patience = 3 * time.Second
)

func main() {
	if err := check(cmp.Or(os.Getenv(variable), defaultDatabase), os.Stdout, scan); err != nil {
		fmt.Fprintln(os.Stderr, "govulncheck:", err)
		os.Exit(1)
	}
}

func scan(database string) error {
	cmd := exec.Command("go", "run", scanner, "-db", database, "./...")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// check asks first, so that a machine with no network neither fetches nor builds the scanner.
func check(database string, out io.Writer, scan func(database string) error) error {
	if database == "off" {
		fmt.Fprintf(out, "govulncheck did not run: %s is off\n", variable)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(database, "/")+"/index/db.json.gz", nil)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return fmt.Errorf("set %s to an http:// or https:// URL, or to off", variable)
	}
	answer, err := http.DefaultClient.Do(request)
	cause := "cannot be reached"
	if err == nil {
		answer.Body.Close()
		if answer.StatusCode == http.StatusOK {
			return scan(database)
		}
		cause = fmt.Sprintf("answers with status %d", answer.StatusCode)
	}
	fmt.Fprintf(out, "govulncheck did not run: its database at %s %s\n", request.URL.Host, cause)
	return nil
}
