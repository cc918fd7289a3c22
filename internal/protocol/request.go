package protocol

// This file says when a node wants a turn. The coordinator, the agent and the plugin all go by it.

// ReadMinVersion reads rota/min-version. If the value is set but names no version, it returns a
// release that no host can satisfy.
func ReadMinVersion(annotations, labels map[string]string) (wanted Release, set bool) {
	value := ReadUserAnnotation(KeyMinVersion, annotations, labels).Text
	if Unquote(value) == "" {
		return Release{}, false
	}
	return ParseRelease(value), true
}

// Requested reports whether a node has a request that is still to be served. A
// request with rota/min-version is served once the node runs that version.
func Requested(annotations, labels map[string]string, running Release) bool {
	if !ReadUserAnnotation(KeyRequest, annotations, labels).Set {
		return false
	}
	wanted, set := ReadMinVersion(annotations, labels)
	return !set || !running.AtLeast(wanted)
}

// WantsTurn reports whether a request or a need calls for a turn. A frozen node wants one only on
// request, and a node in the restore mode never does. A node with an unknown mode still wants its
// turn, so that status can say that the label is what blocks it.
func WantsTurn(mode Mode, requested bool, need Need) bool {
	return mode != ModeRestore && (requested || mode != ModeFrozen && need != "")
}
