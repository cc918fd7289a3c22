package host

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// BootLoader is what a boot loader's own files say about the next boot.
type BootLoader struct {
	Name string
	// Next is the kernel that it starts unless someone intervenes.
	Next protocol.Version
	// Untried and Failed come from systemd-boot's boot counting. Untried are the kernels with no
	// boot attempt yet, and Failed are those that have used up their attempts.
	Untried, Failed []protocol.Version

	kernels []protocol.Version
}

// bootLoader returns the boot loader whose menu has the running kernel, which is taken to be the
// one in use. It returns nil if neither GRUB nor systemd-boot has that kernel, if both have and
// they disagree on the next kernel, or if the next kernel is unknown.
func (r Root) bootLoader(running protocol.Version) (*BootLoader, error) {
	grub, grubErr := r.grub()
	systemdBoot, systemdErr := r.systemdBoot()
	loaders := slices.DeleteFunc([]BootLoader{systemdBoot, grub}, func(l BootLoader) bool { return !slices.Contains(l.kernels, running) })
	if err := cmp.Or(grubErr, systemdErr); err != nil || len(loaders) == 0 || loaders[0].Next == "" || loaders[0].Next != loaders[len(loaders)-1].Next {
		return nil, err
	}
	return &loaders[0], nil
}
