// Package docs_test keeps the manual true to the product. It takes the product's
// names from test/promises/promises.txt, which that package holds to the code.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(path string) string { return string(must(os.ReadFile(filepath.Join(root, path)))) }

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		paths = append(paths, must(fs.Glob(os.DirFS(root), pattern))...)
	}
	return paths
}

// promised returns what follows a prefix, such as "metric", on the lines of the list.
func promised(t *testing.T, prefix string) (names []string) {
	t.Helper()
	for line := range strings.Lines(read("test/promises/promises.txt")) {
		if name, ok := strings.CutPrefix(line, prefix+" "); ok {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return some(t, "promises of "+prefix, names)
}

// some keeps a check from passing because it found nothing to check.
func some[T any](t *testing.T, what string, found []T) []T {
	t.Helper()
	if len(found) == 0 {
		t.Fatalf("found no %s", what)
	}
	return found
}

// A page is a Markdown file, taken apart.
type page struct {
	path            string
	headings, links []string
	spans           []string            // of inline code
	blocks          map[string][]string // by language
	rows            []row
}

// A row of a table has the inline code of each cell.
type row struct {
	header []string
	cells  [][]string
}

var pages = sync.OnceValue(func() (all []page) {
	for _, path := range glob("*.md", "docs/*.md") {
		all = append(all, parsePage(path))
	}
	return all
})

func pageAt(path string) page {
	return pages()[slices.IndexFunc(pages(), func(p page) bool { return p.path == path })]
}

func parsePage(path string) page {
	p, source := page{path: path, blocks: map[string][]string{}}, []byte(read(path))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	p.spans = textsOf[*ast.CodeSpan](document, source)
	p.headings = textsOf[*ast.Heading](document, source)
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			language := string(node.Language(source))
			p.blocks[language] = append(p.blocks[language], string(node.Lines().Value(source)))
		case *east.TableRow:
			r := row{header: textsOf[*east.TableCell](node.Parent().FirstChild(), source)}
			for cell := node.FirstChild(); cell != nil; cell = cell.NextSibling() {
				r.cells = append(r.cells, textsOf[*ast.CodeSpan](cell, source))
			}
			p.rows = append(p.rows, r)
		}
	})
	return p
}

// textsOf gives the text of each node of one type below another.
func textsOf[Kind ast.Node](top ast.Node, source []byte) (texts []string) {
	walk(top, func(node ast.Node) {
		if _, wanted := node.(Kind); !wanted {
			return
		}
		var whole []byte
		walk(node, func(inner ast.Node) {
			if piece, ok := inner.(*ast.Text); ok {
				whole = append(whole, piece.Value(source)...)
			}
		})
		texts = append(texts, strings.ReplaceAll(string(whole), "\n", " "))
	})
	return texts
}

func walk(node ast.Node, visit func(ast.Node)) {
	visit(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

// code is all of the page's, inline and in blocks.
func (p page) code() []string {
	all := slices.Clone(p.spans)
	for _, blocks := range p.blocks {
		all = append(all, blocks...)
	}
	return all
}

// hasRow reports whether one row of a table has all these as inline code.
func (p page) hasRow(spans ...string) bool {
	return slices.ContainsFunc(p.rows, func(r row) bool {
		have := slices.Concat(r.cells...)
		return !slices.ContainsFunc(spans, func(span string) bool { return !slices.Contains(have, span) })
	})
}

// A mention is a piece of text, and the file that has it.
type mention struct{ path, text string }

// mentions gathers something from every page.
func mentions(t *testing.T, what string, of func(page) []string) (all []mention) {
	t.Helper()
	for _, p := range pages() {
		for _, found := range of(p) {
			all = append(all, mention{p.path, found})
		}
	}
	return some(t, what, all)
}
