package host

import (
	"context"
	"fmt"
)

// Partitions is what the flags of Flatcar's two /usr partitions say about the next boot.
type Partitions struct {
	// Marked means that the running partition is marked good. If it is not, the boot loader falls
	// back to the other partition at the next boot.
	Marked bool
	// OtherFirst means that the other partition is bootable, and comes first in the boot order.
	OtherFirst bool
}

// These scripts only read. They exit with 0 for yes, 1 for no, and 2 if they cannot tell.
const (
	findPartitions = `own=$(rootdev -s /usr) || exit 2
case $own in *3) other=${own%3}4 ;; *4) other=${own%4}3 ;; *) exit 2 ;; esac
flag() { value=$(cgpt show "$1" "$2") && [ "$value" -ge 0 ] && echo "$value"; }
`
	isMarked = findPartitions + `good=$(flag -S "$own") || exit 2
[ "$good" = 1 ]`
	isOtherFirst = findPartitions + `ours=$(flag -P "$own") && theirs=$(flag -P "$other") &&
good=$(flag -S "$other") && tries=$(flag -T "$other") || exit 2
[ "$theirs" -gt 0 ] && [ "$theirs" -ge "$ours" ] && [ "$good$tries" != 00 ]`
)

// Partitions reads the flags by running cgpt on the host, because update-engine does not expose
// them. It fails on a host without cgpt, or without the two partitions.
func (b Bus) Partitions(ctx context.Context) (p Partitions, err error) {
	ask := func(script string) (bool, error) {
		return b.ask(ctx, question{command: Command{"/bin/sh", "-c", script}, name: "the script"})
	}
	if p.Marked, err = ask(isMarked); err == nil {
		p.OtherFirst, err = ask(isOtherFirst)
	}
	if err != nil {
		return Partitions{}, fmt.Errorf("reading the flags of the /usr partitions with cgpt: %w", err)
	}
	return p, nil
}
