package main

import (
	"fmt"
	"io"

	"github.com/distribution/reference"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// writeManifests renders the kustomization in dir, with every container running image.
func writeManifests(out io.Writer, image reference.Reference, dir string) error {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // as kubectl does: the namespace first
	objects, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return fmt.Errorf("rendering %s: %w", dir, err)
	}
	for _, object := range objects.Resources() {
		containers, err := object.Pipe(yaml.Lookup("spec", "template", "spec", "containers"))
		if err != nil {
			return err
		}
		if containers == nil {
			continue
		}
		err = containers.VisitElements(func(container *yaml.RNode) error {
			return container.PipeE(yaml.SetField("image", yaml.NewStringRNode(image.String())))
		})
		if err != nil {
			return err
		}
	}
	rendered, err := objects.AsYaml()
	if err != nil {
		return err
	}
	_, err = out.Write(rendered)
	return err
}
