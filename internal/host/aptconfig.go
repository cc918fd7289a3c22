package host

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// aptFileName matches the files in apt.conf.d that apt reads. It skips backups such as
	// 50unattended-upgrades.dpkg-old.
	aptFileName = regexp.MustCompile(`^([\w:-]+|[\w:-][\w:.-]*\.conf)$`)
	aptToken    = regexp.MustCompile(`"[^"\n]*"|(?s:/\*.*?\*/)|//.*|#clear\b|#.*|[{};]|[^\s{};"#/]+`)
)

// AptReboots reports whether unattended-upgrades is set to reboot the host.
// It only feeds a warning, so files that cannot be read count as empty.
func (r Root) AptReboots() bool {
	config, _ := r.aptConfig()
	on := slices.Contains([]string{"1", "yes", "true", "with", "on", "enable"}, config["unattended-upgrade::automatic-reboot"])
	return on && !config.upgradesOff()
}

// aptConfig reads apt's options. With an error, it still gives those that it could read.
func (r Root) aptConfig() (aptConfig, error) {
	const parts = "/etc/apt/apt.conf.d"
	names, err := r.list(parts)
	var paths []string
	for _, name := range names {
		if aptFileName.MatchString(name) {
			paths = append(paths, filepath.Join(parts, name))
		}
	}
	config := aptConfig{}
	for _, path := range append(paths, "/etc/apt/apt.conf") {
		content, readErr := r.read(path)
		err = cmp.Or(err, ignoreNotExist(readErr))
		config.read(content)
	}
	return config, err
}

// aptConfig holds options by their full names, all in lower case.
type aptConfig map[string]string

const aptUpgradeInterval = "apt::periodic::unattended-upgrade"

// upgradesOff reports whether apt's daily run of unattended-upgrades has been switched off.
func (c aptConfig) upgradesOff() bool {
	return c[aptUpgradeInterval] == "0" || c["apt::periodic::enable"] == "0"
}

func (c aptConfig) read(content string) {
	var scope, words []string
	for _, token := range aptToken.FindAllString(strings.ToLower(strings.TrimPrefix(content, "\ufeff")), -1) {
		switch {
		case token == "{":
			scope, words = append(scope, strings.Join(words[:min(len(words), 1)], "")), nil
		case token == ";" || token == "}":
			c.apply(scope, words)
			if words = nil; token == "}" && len(scope) > 0 {
				scope = scope[:len(scope)-1]
			}
		case token == "#clear" || token[0] != '#' && token[0] != '/':
			words = append(words, strings.Trim(token, `"`))
		}
	}
}

func (c aptConfig) apply(scope, words []string) {
	switch {
	case len(words) != 2:
	case words[0] == "#clear":
		maps.DeleteFunc(c, func(name, _ string) bool { return strings.HasPrefix(name+"::", words[1]+"::") })
	default:
		c[strings.Join(slices.Concat(scope, words[:1]), "::")] = words[1]
	}
}
