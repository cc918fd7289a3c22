package standin

import (
	"errors"
	"fmt"
)

// Partition is one of the two /usr partitions, with its flags in the partition table.
type Partition struct {
	Device string
	// Version is what the partition holds. It is empty if that is no whole image.
	Version    string
	Priority   int
	Tries      int
	Successful bool
}

// disk is the pair of /usr partitions.
type disk struct {
	partitions [2]Partition
	booted     int
}

// newDisk is a disk as it is shipped: the first partition is already marked good,
// and the second is empty. No real machine has devices of these names.
func newDisk(version string) disk {
	return disk{partitions: [2]Partition{
		{Device: "/dev/standin3", Version: version, Priority: 1, Successful: true},
		{Device: "/dev/standin4"},
	}}
}

func (d *disk) running() *Partition { return &d.partitions[d.booted] }

func (d *disk) other() *Partition { return &d.partitions[1-d.booted] }

// markGood does what flatcar-setgoodroot does.
func (d *disk) markGood() {
	d.running().Tries, d.running().Successful = 0, true
	prioritize(d.running(), d.other())
}

// tryOtherNext does what the post-install script does to the partition table.
func (d *disk) tryOtherNext() {
	d.other().Tries, d.other().Successful = 1, false
	prioritize(d.other(), d.running())
}

// prioritize is `cgpt prioritize`, which numbers from 1 and leaves a priority of 0 alone.
func prioritize(first, second *Partition) {
	second.Priority = min(second.Priority, 1)
	first.Priority = second.Priority + 1
}

// choose picks as GRUB does: the highest priority above 0 among the partitions
// that are marked good or have a try left.
func (d *disk) choose() (index int, found bool) {
	highest := 0
	for i, p := range d.partitions {
		if (p.Successful || p.Tries > 0) && p.Priority > highest {
			index, highest = i, p.Priority
		}
	}
	return index, highest > 0
}

// boot repeats GRUB's choice until a partition comes up. Each attempt uses up one of the
// partition's tries; a rollback is simply the new partition running out of them.
func (d *disk) boot(newVersionsFail bool) error {
	for {
		index, found := d.choose()
		if !found {
			return errors.New("the host cannot boot, since neither /usr partition is marked good or has a try left")
		}
		p := &d.partitions[index]
		p.Tries = max(p.Tries-1, 0)
		switch {
		case p.Version != "" && (p.Successful || !newVersionsFail):
			d.booted = index
			return nil
		case p.Successful:
			return fmt.Errorf("the host cannot boot, since %s is first and marked good but has been overwritten", p.Device)
		}
	}
}

// Partitions returns the partition that the host runs from, and the other one.
func (e *Engine) Partitions() (running, other Partition) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return *e.disk.running(), *e.disk.other()
}

// Marked reports whether the running partition is marked good. That of a newly
// installed host always is.
func (e *Engine) Marked() bool {
	running, _ := e.Partitions()
	return running.Successful
}

// Staged is the version that the next boot will try for the first time, or
// empty. It goes by the partition table, whatever update-engine says.
func (e *Engine) Staged() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if next, found := e.disk.choose(); found && next != e.disk.booted && !e.disk.other().Successful {
		return e.disk.other().Version
	}
	return ""
}
