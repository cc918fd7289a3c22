package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/coreos/go-semver/semver"
	"sigs.k8s.io/yaml"
)

// A pluginArchive is kubectl-rota and its licence, for one platform.
type pluginArchive struct {
	file
	platform platform
	program  string
}

func (r release) pluginArchive(programs build) (pluginArchive, error) {
	program, extension, pack := plugin, ".tar.gz", packTarGz
	if programs.os == "windows" {
		program, extension, pack = plugin+".exe", ".zip", packZip
	}
	content, err := os.ReadFile(filepath.Join(programs.dir, program))
	if err != nil {
		return pluginArchive{}, err
	}
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return pluginArchive{}, err
	}
	name := fmt.Sprintf("%s_%s_%s_%s%s", plugin, r.version, programs.os, programs.arch, extension)
	packed, err := pack(name, []file{{program, executable, content}, {"LICENSE", regular, license}}, r.committed)
	return pluginArchive{packed, programs.platform, program}, err
}

// krewManifest returns the plugin's manifest for krew. Its URLs assume that the archives
// are uploaded to the GitHub release that is tagged VERSION.
func (r release) krewManifest(version semver.Version, archives []pluginArchive) (file, error) {
	type object = map[string]any
	var platforms []object
	for _, archive := range archives {
		platforms = append(platforms, object{
			"selector": object{"matchLabels": object{"os": archive.platform.os, "arch": archive.platform.arch}},
			"uri":      homepage + "/releases/download/" + url.QueryEscape(r.version) + "/" + url.QueryEscape(archive.name),
			"sha256":   archive.sha256(),
			"bin":      archive.program,
		})
	}
	manifest, err := yaml.Marshal(object{
		"apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
		"kind":       "Plugin",
		"metadata":   object{"name": "rota"},
		"spec": object{
			"version":          "v" + version.String(),
			"homepage":         homepage,
			"shortDescription": "Watch and steer Rota's node reboots",
			"description":      "Shows where each node stands in Rota's roll of OS reboots, and why.\nRequests, holds, pauses and approves reboots.\n",
			"platforms":        platforms,
		},
	})
	return file{"krew-rota.yaml", regular, manifest}, err
}
