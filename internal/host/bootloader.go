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
	// Untried are the kernels whose boot attempts it counts, and which have had none.
	// Failed are those that have used up their attempts.
	Untried, Failed []protocol.Version

	kernels []protocol.Version
}

// bootLoader gives the boot loader that started the running kernel, as far as
// files show that. It gives nil if none has that kernel in its menu, or if two
// have and they differ on what comes next.
func (r Root) bootLoader(running protocol.Version) (*BootLoader, error) {
	grub, grubErr := r.grub()
	systemdBoot, systemdErr := r.systemdBoot()
	loaders := slices.DeleteFunc([]BootLoader{systemdBoot, grub}, func(l BootLoader) bool { return !slices.Contains(l.kernels, running) })
	if err := cmp.Or(grubErr, systemdErr); err != nil || len(loaders) == 0 || loaders[0].Next == "" || loaders[0].Next != loaders[len(loaders)-1].Next {
		return nil, err
	}
	return &loaders[0], nil
}
