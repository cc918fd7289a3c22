package cli

import (
	"strings"
)

// A fieldManager is the name under which a program appears in a Node's managedFields. It is empty if unknown.
type fieldManager string

// isManual reports whether a person probably set the field, so that no controller will set it again.
func (f fieldManager) isManual() bool { return f == "" || strings.HasPrefix(string(f), "kubectl") }

// howToRemoveLabel says where to stop this manager from setting rota/managed.
func (f fieldManager) howToRemoveLabel() string {
	switch {
	case strings.Contains(string(f), "kops"):
		return "remove it from nodeLabels with kops edit instancegroup, and apply that"
	case f == "kubelet":
		return "remove it from kubelet's --node-labels"
	case f.isManual():
		return "find the person or script that sets it"
	}
	return "remove it from the manifests or settings that " + string(f) + " applies"
}
