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

// findPartitions names the running /usr partition and the other one, and defines "flag OPTION PARTITION".
const findPartitions = `own=$(rootdev -s /usr) || exit 2
case $own in *3) other=${own%3}4 ;; *4) other=${own%4}3 ;; *) exit 2 ;; esac
flag() { value=$(cgpt show "$1" "$2") && [ "$value" -ge 0 ] && echo "$value"; }
`

// readFlags only reads. It exits with 2 if it cannot tell, and otherwise with flagsRead plus a bit for each
// answer. One script gives both, because a turn waits for each transient unit that the host has to start.
const readFlags = findPartitions + `marked=$(flag -S "$own") && ours=$(flag -P "$own") && theirs=$(flag -P "$other") &&
good=$(flag -S "$other") && tries=$(flag -T "$other") || exit 2
status=16
[ "$marked" = 1 ] && status=$((status + 1))
[ "$theirs" -gt 0 ] && [ "$theirs" -ge "$ours" ] && [ "$good$tries" != 00 ] && status=$((status + 2))
exit $status`

// These are the parts of the exit status of readFlags.
const flagsRead, markedBit, otherFirstBit = 16, 1, 2

// Partitions reads the flags by running cgpt on the host, because update-engine does not expose
// them. It fails on a host without cgpt, or without the two partitions.
func (b Bus) Partitions(ctx context.Context) (Partitions, error) {
	status, err := b.ask(ctx, question{
		command: Command{"/bin/sh", "-c", readFlags}, name: "the script", timeout: ScriptTimeout,
		answers: []int32{flagsRead, flagsRead | markedBit, flagsRead | otherFirstBit, flagsRead | markedBit | otherFirstBit},
	})
	if err != nil {
		return Partitions{}, fmt.Errorf("reading the flags of the /usr partitions with cgpt: %w", err)
	}
	return Partitions{Marked: status&markedBit != 0, OtherFirst: status&otherFirstBit != 0}, nil
}
