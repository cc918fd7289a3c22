package host

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

// These match the lines that update-grub writes. They do not parse GRUB's whole language.
var (
	grubDefault = regexp.MustCompile(`^set default="?(.*?)"?$`)
	grubItem    = regexp.MustCompile(`^(?:menuentry|submenu)\s+(?:'([^']*)'|"([^"]*)"|(\S+))`)
	grubID      = regexp.MustCompile(`(?:\$menuentry_id_option|--id)[\s=]+['"]?([^'"\s]+)`)
	grubLinux   = regexp.MustCompile(`^linux(?:efi|16)?\s+(\S+)`)
)

// grubMenu is a menu entry, or a menu of them.
type grubMenu struct {
	title, id string
	kernel    protocol.Version
	items     []*grubMenu
}

// grub reads GRUB's menu. It lists no kernel on a host without one.
func (r Root) grub() (BootLoader, error) {
	config, configErr := r.read("/boot/grub/grub.cfg")
	saved, savedErr := r.read("/boot/grub/grubenv")
	loader := BootLoader{Name: "GRUB"}
	menu, choice := parseGrubConfig(config, &loader.kernels)

	env := map[string]string{}
	for line := range strings.Lines(saved) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	if choice == "${saved_entry}" {
		choice = env["saved_entry"]
	}
	// grub-reboot sets next_entry. GRUB takes the first entry if it cannot find the chosen one.
	if entry := cmp.Or(menu.find(cmp.Or(env["next_entry"], choice)), menu.find("0")); entry != nil {
		loader.Next = entry.kernel
	}
	return loader, cmp.Or(ignoreNotExist(configErr), ignoreNotExist(savedErr))
}

// parseGrubConfig gives the top menu and its default, and collects the kernels of all entries.
func parseGrubConfig(config string, kernels *[]protocol.Version) (top *grubMenu, choice string) {
	top = &grubMenu{}
	open := []*grubMenu{top}
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		current := open[len(open)-1]
		switch linux, set := grubLinux.FindStringSubmatch(line), grubDefault.FindStringSubmatch(line); {
		case strings.HasPrefix(line, "#"):
		case line == "}" && current != top:
			open = open[:len(open)-1]
		case strings.HasSuffix(line, "{"):
			block := &grubMenu{} // a function's body is also a block, but is not a menu item
			if item := grubItem.FindStringSubmatch(line); item != nil {
				block.title, current.items = cmp.Or(item[1:]...), append(current.items, block)
			}
			if id := grubID.FindStringSubmatch(line); id != nil {
				block.id = id[1]
			}
			open = append(open, block)
		case linux != nil:
			for _, kernel := range releasesAfter("vmlinuz-", []string{path.Base(protocol.Unquote(linux[1]))}) {
				current.kernel, *kernels = kernel, append(*kernels, kernel)
			}
		case set != nil && current == top && set[1] != "${next_entry}":
			choice = set[1]
		}
	}
	return top, choice
}

// find follows a path such as "1>2", each of whose steps is an index, a title or an id.
func (m *grubMenu) find(choice string) *grubMenu {
	step, rest, _ := strings.Cut(choice, ">")
	at, err := strconv.Atoi(step)
	if err != nil {
		at = slices.IndexFunc(m.items, func(item *grubMenu) bool { return step != "" && (item.title == step || item.id == step) })
	}
	if at < 0 || at >= len(m.items) {
		return nil
	}
	item := m.items[at]
	if len(item.items) == 0 {
		return item
	}
	return cmp.Or(item.find(rest), item.find("0"))
}
