package promises_test

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// releasedAs gives the name under which the list has a Go type that has since been
// renamed or moved. Such a type is no promise, but its JSON fields and values are.
var releasedAs = map[string]string{
	"notify.Notification":       "notify.Notice",
	"protocol.Condition":        "protocol.Obstacle",
	"protocol.NotificationKind": "notify.Kind",
	"protocol.NodeDaemon":       "protocol.Resident",
	"protocol.NoOpReboots":      "protocol.Streak",
	"protocol.VersionRecord":    "protocol.Sighting",
	"render.configDocument":     "cli.configDocument",
	"render.groupWindows":       "cli.groupWindows",
	"render.NodeDocument":       "cli.nodeDocument",
	"render.NodeResult":         "cli.nodeReceipt",
	"render.phaseEntry":         "cli.phaseEntry",
	"render.PlanDocument":       "cli.planDocument",
	"render.plannedTurn":        "cli.plannedTurn",
	"render.Result":             "cli.receipt",
	"render.StatusDocument":     "cli.statusDocument",
	"render.TurnDocument":       "cli.turnDocument",
	"render.window":             "cli.window",
	"status.EventReason":        "rollout.EventReason",
}

func listedName(goType string) string { return cmp.Or(releasedAs[goType], goType) }

// addSource finds the names that would otherwise show only in a running cluster.
func (n names) addSource() {
	var paths []string
	for _, pattern := range []string{"cmd/*/*.go", "internal/*/*.go", "internal/*/*/*.go"} {
		paths = append(paths, must(filepath.Glob(filepath.Join(root, pattern)))...)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file := must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok {
				n.addDeclarations(file.Name.Name, group)
			}
		}
		ast.Inspect(file, n.addMetricOrRoute)
	}
}

func (n names) addDeclarations(pkg string, group *ast.GenDecl) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			if group.Tok == token.CONST && spec.Names[0].IsExported() {
				n.addConstant(pkg, spec)
			}
		case *ast.TypeSpec:
			// The others' JSON is that of Kubernetes.
			if fields, ok := spec.Type.(*ast.StructType); ok && pkg != "agent" && pkg != "cluster" {
				n.addJSONFields(listedName(pkg+"."+spec.Name.Name), fields.Fields.List)
			}
		}
	}
}

func (n names) addConstant(pkg string, spec *ast.ValueSpec) {
	if spec.Names[0].Name == "KeyPrefix" { // It starts every key, and is not one itself.
		return
	}
	kind := "key"
	if spec.Type != nil {
		kind = listedName(pkg + "." + types.ExprString(spec.Type))
	}
	if pkg == "protocol" || pkg == "gate" || pkg == "policy" && spec.Type != nil || kind == "rollout.EventReason" {
		for _, text := range stringsIn(spec) {
			n.add(kind, text)
		}
	}
}

func (n names) addJSONFields(owner string, fields []*ast.Field) {
	if !slices.ContainsFunc(fields, func(field *ast.Field) bool { return field.Tag != nil }) {
		return
	}
	for _, field := range fields {
		if field.Tag != nil {
			name, _, _ := strings.Cut(reflect.StructTag(stringsIn(field.Tag)[0]).Get("json"), ",")
			n.add("json", owner, name)
		} else if field.Names == nil {
			n.add("json", owner, "embeds", types.ExprString(field.Type))
		}
	}
}

// addMetricOrRoute takes a call by its first string. In a metric's, the single words that follow are labels.
func (n names) addMetricOrRoute(node ast.Node) bool {
	if _, ok := node.(*ast.CallExpr); !ok {
		return true
	}
	switch texts := stringsIn(node); {
	case len(texts) == 0:
	case strings.HasPrefix(texts[0], "GET /"):
		n.add("route", texts[0])
	case strings.HasPrefix(texts[0], "rota_"):
		n.add("metric", texts[0])
		for _, label := range slices.DeleteFunc(texts[1:], func(text string) bool { return strings.Contains(text, " ") }) {
			n.add("metric", texts[0], "label", label)
		}
	}
	return true
}

func stringsIn(node ast.Node) (texts []string) {
	for inner := range ast.Preorder(node) {
		if literal, ok := inner.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			texts = append(texts, must(strconv.Unquote(literal.Value)))
		}
	}
	return texts
}
