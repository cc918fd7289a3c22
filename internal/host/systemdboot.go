package host

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	rpm "github.com/knqyf263/go-rpm-version"

	"github.com/rota/rota/internal/protocol"
)

// bootEntryName splits an entry's file name into its id, the attempts left and the attempts made.
var bootEntryName = regexp.MustCompile(`^(.*?)(?:\+(\d+)(?:-(\d+))?)?\.conf$`)

type bootEntry struct {
	id     string
	kernel protocol.Version
	failed bool
}

// systemdBoot reads systemd-boot's entries. It cannot see a default in an EFI variable, which is
// where bootctl set-default stores it.
func (r Root) systemdBoot() (loader BootLoader, err error) {
	loader.Name = "systemd-boot"
	var entries []bootEntry
	var pattern string
	for _, dir := range []string{"/boot/loader", "/boot/efi/loader"} {
		config, readErr := r.read(dir + "/loader.conf")
		names, listErr := r.list(dir + "/entries")
		pattern, err = cmp.Or(bootOption(config, "default"), pattern), cmp.Or(err, ignoreNotExist(readErr), listErr)
		for _, name := range names {
			parts := bootEntryName.FindStringSubmatch(name)
			if parts == nil {
				continue
			}
			content, readErr := r.read(dir + "/entries/" + name)
			err = cmp.Or(err, ignoreNotExist(readErr))
			left, made := parts[2], parts[3]
			entry := bootEntry{id: parts[1], kernel: protocol.ParseVersion(bootOption(content, "version"))}
			if entry.failed = left != "" && strings.Trim(left, "0") == ""; entry.failed {
				loader.Failed = append(loader.Failed, entry.kernel)
			} else if left != "" && strings.Trim(made, "0") == "" {
				loader.Untried = append(loader.Untried, entry.kernel)
			}
			entries, loader.kernels = append(entries, entry), append(loader.kernels, entry.kernel)
		}
	}
	if pattern != "@saved" { // which names an EFI variable
		loader.Next = defaultKernel(entries, pattern)
	}
	return loader, err
}

// defaultKernel returns the kernel that systemd-boot starts: the newest that has not failed, among
// the entries that match the default pattern, or among all entries if none matches. systemd-boot
// orders entries much as rpm would, whatever their flavour.
func defaultKernel(entries []bootEntry, pattern string) (newest protocol.Version) {
	pattern = strings.ToLower(strings.TrimSuffix(pattern, ".conf"))
	chosen := slices.DeleteFunc(slices.Clone(entries), func(entry bootEntry) bool {
		matches, _ := path.Match(pattern, strings.ToLower(entry.id)) // a bad pattern matches nothing
		return !matches
	})
	if len(chosen) > 0 {
		entries = chosen
	}
	for _, entry := range entries {
		if !entry.failed && (newest == "" || rpm.NewVersion(string(newest)).LessThan(rpm.NewVersion(string(entry.kernel)))) {
			newest = entry.kernel
		}
	}
	return newest
}

// bootOption gives the last value of a key in one of systemd-boot's files.
func bootOption(content, key string) (value string) {
	for line := range strings.Lines(content) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			value = protocol.Unquote(words[1])
		}
	}
	return value
}
