// Package promises_test keeps each name that users and other releases rely on.
package promises_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/policy"
)

const (
	root = "../.."
	list = "promises.txt"
)

var add = flag.Bool("add", false, "add new names to "+list+"; none is ever removed")

// names are lines of the list.
type names map[string]bool

func (n names) add(words ...string) { n[strings.Join(words, " ")] = true }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNoPromisedNameDisappears(t *testing.T) {
	listed, found := names{}, names{}
	for line := range strings.Lines(string(must(os.ReadFile(list)))) {
		listed.add(strings.TrimSpace(line))
	}
	found.addCommandLines(t)
	found.addAPI(t)
	found.addSource()
	found.addChartValues("", must(yaml.YAMLToJSON(must(os.ReadFile(root+"/deploy/helm/values.yaml")))))
	everyKey := must(policy.Parse([]byte("{groups: [{name: a, selector: a}], gates: {objects: [{resource: a, for: create}]}}")))
	found.addPolicyKeys("", must(json.Marshal(everyKey)))

	if *add {
		maps.Copy(listed, found)
		must(0, os.WriteFile(list, []byte(strings.Join(slices.Sorted(maps.Keys(listed)), "\n")+"\n"), 0o644))
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if !found[name] {
			t.Errorf("%q is gone: put it back, or add to releasedAs if only a Go type outside pkg/ was renamed", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if !listed[name] {
			t.Errorf("%q is new: if it is to be kept for ever, run `go test ./test/promises -add`", name)
		}
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	// As in `make build`, so that the two share what is compiled.
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return string(out)
}

var (
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][a-z-]+) +[A-Z]`)
)

func (n names) addCommandLines(t *testing.T) {
	bin := t.TempDir()
	run(t, "go", "build", "-trimpath", "-ldflags", "-s -w", "-o", bin, "./cmd/...")
	addFlags := func(command, help string) {
		own, _, _ := strings.Cut(help, "Global Flags:")
		for _, match := range flagInHelp.FindAllStringSubmatch(own, -1) {
			if n.add("flag", command, match[2]); match[1] != "" {
				n.add("flag", command, match[1], "for", match[2])
			}
		}
	}
	for _, program := range must(os.ReadDir(bin)) {
		path := filepath.Join(bin, program.Name())
		help := run(t, path, "--help")
		addFlags(program.Name(), help)
		for _, match := range commandInHelp.FindAllStringSubmatch(help, -1) {
			n.add("command", program.Name(), match[1])
			addFlags(program.Name()+" "+match[1], run(t, path, match[1], "--help"))
		}
	}
}

func (n names) addPolicyKeys(path string, value json.RawMessage) {
	var entries []json.RawMessage
	var section map[string]json.RawMessage
	if json.Unmarshal(value, &entries) == nil && len(entries) > 0 {
		value = entries[0]
	}
	if json.Unmarshal(value, &section) != nil || section == nil {
		n.add("policy", path[1:])
	}
	for key, inner := range section {
		n.addPolicyKeys(path+"."+key, inner)
	}
}

func (n names) addChartValues(path string, value json.RawMessage) {
	var section map[string]json.RawMessage
	// The keys within these two are Kubernetes' own.
	if json.Unmarshal(value, &section) != nil || len(section) == 0 || strings.HasSuffix(path, ".resources") || strings.HasSuffix(path, ".nodeSelector") {
		n.add("value", path[1:])
		return
	}
	for key, inner := range section {
		n.addChartValues(path+"."+key, inner)
	}
}

func (n names) addAPI(t *testing.T) {
	compiled := map[string]string{}
	for line := range strings.Lines(run(t, "go", "list", "-trimpath", "-export", "-f", "{{.ImportPath}} {{.Export}}", "./pkg/...")) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for path := range compiled {
		pkg := must(packages.Import(path))
		for _, name := range pkg.Scope().Names() {
			n.addObject(pkg.Name(), pkg.Scope().Lookup(name))
		}
	}
}

func (n names) addObject(owner string, object types.Object) {
	if !object.Exported() {
		return
	}
	name := owner + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		n.add("api", name, describe(object.Type()), "=", object.Val().ExactString())
	case *types.TypeName:
		if fields, ok := object.Type().Underlying().(*types.Struct); ok {
			n.add("api", name, "struct")
			for field := range fields.Fields() {
				n.addObject(name, field)
			}
		} else {
			n.add("api", name, describe(object.Type().Underlying()))
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			n.addObject(name, method.Obj())
		}
	default:
		n.add("api", name, describe(object.Type()))
	}
}

// describe leaves out the names of parameters, which no caller depends on.
func describe(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	join := func(tuple *types.Tuple) string {
		var each []string
		for variable := range tuple.Variables() {
			each = append(each, describe(variable.Type()))
		}
		return strings.Join(each, ", ")
	}
	params := join(signature.Params())
	if signature.Variadic() {
		params += "..."
	}
	return fmt.Sprintf("func(%s) (%s)", params, join(signature.Results()))
}
