package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/coreos/go-semver/semver"
	"github.com/distribution/reference"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const chartDir = "deploy/helm"

// chart packs deploy/helm, with the version and the image filled in. It does not use `helm package`,
// which cannot set a value, and whose output is not reproducible because it includes the current time.
func (r release) chart(version semver.Version, image reference.Reference) (file, error) {
	repository, tag := image.String(), "latest"
	if tagged, ok := image.(reference.NamedTagged); ok {
		repository, tag = tagged.Name(), tagged.Tag()
	}
	overrides := map[string]map[string]string{
		"Chart.yaml":  {"version": version.String(), "appVersion": r.version},
		"values.yaml": {"image.repository": repository, "image.tag": tag},
	}
	var files []file
	source := os.DirFS(chartDir)
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		// Skip dot files, such as an editor's swap file or .DS_Store.
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		content, err := fs.ReadFile(source, path)
		if err != nil {
			return err
		}
		for key, value := range overrides[path] {
			if content, err = setScalar(content, key, value); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		files = append(files, file{"rota/" + path, regular, content})
		return nil
	})
	if err != nil {
		return file{}, fmt.Errorf("packing %s: %w", chartDir, err)
	}
	return packTarGz("rota-"+r.version+".tgz", files, r.committed)
}

// setScalar replaces a YAML value that is on a line of its own. It edits the text, because re-encoding the document
// would lose the layout that `helm show values` prints.
func setScalar(document []byte, key, value string) ([]byte, error) {
	root, err := yaml.Parse(string(document))
	if err != nil {
		return nil, err
	}
	found, err := root.Pipe(yaml.Lookup(strings.Split(key, ".")...))
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, fmt.Errorf("it has no key %s", key)
	}
	old, lines := found.YNode(), bytes.Split(document, []byte("\n"))
	line := lines[old.Line-1]
	lines[old.Line-1] = bytes.TrimRight(fmt.Appendf(nil, "%s%q %s", line[:old.Column-1], value, old.LineComment), " ")
	return bytes.Join(lines, []byte("\n")), nil
}
