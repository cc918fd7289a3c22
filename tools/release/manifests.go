package main

import (
	"fmt"

	"github.com/distribution/reference"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// manifests renders deploy/, with every container running image.
func manifests(image reference.Reference) (file, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // puts the Namespace first, as kubectl does
	objects, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), "deploy")
	if err != nil {
		return file{}, fmt.Errorf("rendering deploy: %w", err)
	}
	for _, object := range objects.Resources() {
		containers, err := object.Pipe(yaml.Lookup("spec", "template", "spec", "containers"))
		if err != nil {
			return file{}, err
		}
		if containers == nil {
			continue
		}
		err = containers.VisitElements(func(container *yaml.RNode) error {
			return container.PipeE(yaml.SetField("image", yaml.NewStringRNode(image.String())))
		})
		if err != nil {
			return file{}, err
		}
	}
	rendered, err := objects.AsYaml()
	return file{"rota.yaml", regular, rendered}, err
}
