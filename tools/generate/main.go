// Command generate writes the committed files that are derived from other files: the
// policy's JSON schema, and the parts of the Helm chart that mirror kustomize's manifests.
// `make generate` runs it from the root of the checkout.
package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A file is the content that a generated file should have.
type file struct {
	path    string // relative to the root of the checkout
	content string
}

func main() {
	if err := run("."); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// run rewrites the generated files below root that are out of date.
func run(root string) error {
	checkout := os.DirFS(root)
	files, err := generate(checkout)
	if err != nil {
		return err
	}
	for _, f := range files {
		if f.isCurrentIn(checkout) {
			continue
		}
		path := filepath.Join(root, f.path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(f.content), 0o644); err != nil {
			return err
		}
		fmt.Println("Wrote", f.path)
	}
	return nil
}

// generate returns every generated file, and writes nothing.
func generate(checkout fs.FS) ([]file, error) {
	schemas, err := schemaFiles(checkout)
	if err != nil {
		return nil, err
	}
	chart, err := chartFiles(checkout)
	return append(schemas, chart...), err
}

func (f file) isCurrentIn(checkout fs.FS) bool {
	committed, err := fs.ReadFile(checkout, f.path)
	return err == nil && string(committed) == f.content
}
