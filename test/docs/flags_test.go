package docs_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rota/rota/internal/cli"
)

var rewrite = flag.Bool("rewrite", false, "write the tables of flags in docs/reference.md anew")

func TestReferenceHasEachProgramsFlags(t *testing.T) {
	const path = "docs/reference.md"
	written := read(path)
	fresh := written
	for program, table := range map[string]string{
		"node-agent":   flagTable(t, "node-agent"),
		"coordinator":  flagTable(t, "coordinator"),
		"kubectl-rota": commandTable(t),
	} {
		marker := fmt.Sprintf("<!-- From %s --help, by: go test ./test/docs -rewrite -->\n\n", program)
		old := regexp.MustCompile(regexp.QuoteMeta(marker) + `(\|.*\n)*`)
		if !old.MatchString(fresh) {
			t.Errorf("%s lacks the line %s", path, marker)
		}
		fresh = old.ReplaceAllLiteralString(fresh, marker+table)
	}
	if *rewrite {
		must(0, os.WriteFile(filepath.Join(root, path), []byte(fresh), 0o644))
	} else if diff := cmp.Diff(written, fresh); diff != "" {
		t.Errorf("%s is stale; run `go test ./test/docs -rewrite`:\n%s", path, diff)
	}
}

func programHelp(t *testing.T, program string) string {
	// go test keeps a result until a file that the test read changes.
	for _, source := range glob("cmd/"+program+"/*.go", "internal/program/*.go") {
		read(source)
	}
	// As in `make build`, so that the two share what is compiled.
	cmd := exec.CommandContext(t.Context(), "go", "run", "-trimpath", "./cmd/"+program, "--help")
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return string(must(cmd.Output()))
}

func pluginHelp(t *testing.T, command ...string) string {
	var help strings.Builder
	cli.Run(t.Context(), "", append(command, "--help"), &help, os.Stderr)
	return help.String()
}

var (
	// The groups are the short name, the long one, its value and its meaning.
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S+)?  +(.*)$`)
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][a-z-]+) +([A-Z].*)$`)
)

func flagTable(t *testing.T, program string) string {
	table := []byte("| Flag | Meaning |\n|---|---|\n")
	for _, f := range some(t, "flags", flagInHelp.FindAllStringSubmatch(programHelp(t, program), -1)) {
		table = fmt.Appendf(table, "| `%s%s` | %s%s |\n", f[2], strings.ToUpper(f[3]), strings.ToUpper(f[4][:1]), f[4][1:])
	}
	return string(table)
}

func commandTable(t *testing.T) string {
	table := []byte("| Command | What it does | Flags |\n|---|---|---|\n")
	for _, command := range some(t, "commands", commandInHelp.FindAllStringSubmatch(pluginHelp(t), -1)) {
		own, _, _ := strings.Cut(pluginHelp(t, command[1]), "Global Flags:")
		var flags []string
		for _, f := range flagInHelp.FindAllStringSubmatch(own, -1) {
			if f[1] != "" {
				f[2] += "`/`" + f[1]
			}
			if f[1] != "-h" {
				flags = append(flags, "`"+f[2]+"`")
			}
		}
		table = fmt.Appendf(table, "| `%s` | %s | %s |\n", command[1], command[2], strings.Join(flags, ", "))
	}
	return string(table)
}
