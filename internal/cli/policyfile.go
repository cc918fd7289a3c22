package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	// maxPolicyBytes is the size limit of a ConfigMap.
	maxPolicyBytes = 1 << 20
	maxFaultsShown = 50
)

// readPolicy reads and parses a policy file, or the manifest of its ConfigMap. The path "-" stands for in.
func readPolicy(path string, in io.Reader) (policy.Policy, error) {
	name := "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return policy.Policy{}, fmt.Errorf("reading the policy: %w", err)
		}
		defer file.Close()
		name, in = path, file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxPolicyBytes+1))
	if err != nil {
		return policy.Policy{}, fmt.Errorf("reading the policy: %w", err)
	}
	if len(data) > maxPolicyBytes {
		return policy.Policy{}, fmt.Errorf("%s is over 1 MiB, which no ConfigMap can hold; is it the right file?", name)
	}
	if data, err = policyIn(data); err != nil {
		return policy.Policy{}, fmt.Errorf("%s: %w", name, err)
	}
	parsed, err := policy.Parse(data)
	if faults, ok := errors.AsType[policy.FileErrors](err); ok {
		var lines multiError
		for _, fault := range faults[:min(len(faults), maxFaultsShown)] {
			lines = append(lines, fmt.Errorf("%s: %w", name, fault))
		}
		return parsed, lines
	} else if err != nil {
		return parsed, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}

type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]yaml.Node
}

// policyIn gives the policy that a file of Kubernetes manifests holds. It returns any other file as it is.
func policyIn(data []byte) ([]byte, error) {
	var holders []manifest
	var hasManifests bool
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var m manifest
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) || err != nil && !hasManifests {
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading the manifests: %w", err)
		}
		hasManifests = hasManifests || m.Kind != ""
		if _, holds := m.Data[protocol.ConfigKey]; holds && m.Kind == "ConfigMap" && strings.HasPrefix(m.Metadata.Name, protocol.ConfigMapName) {
			holders = append(holders, m)
		}
	}
	switch {
	case !hasManifests:
		return data, nil
	case len(holders) != 1:
		return nil, fmt.Errorf("the file holds Kubernetes manifests, and %d of them are a ConfigMap %s with the key %s; give a file with one", len(holders), protocol.ConfigMapName, protocol.ConfigKey)
	}
	switch text := holders[0].Data[protocol.ConfigKey]; {
	case text.Kind != yaml.ScalarNode:
		return nil, fmt.Errorf("line %d: the value of %s must be text; put a | after its colon", text.Line, protocol.ConfigKey)
	case text.Style == yaml.LiteralStyle: // Empty lines in front make an error give the line in the file.
		return []byte(strings.Repeat("\n", text.Line) + text.Value), nil
	default:
		return []byte(text.Value), nil
	}
}
