package host

import (
	"context"
	"fmt"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
)

// disableOther takes Flatcar's other /usr partition out of the boot order. It first puts the running
// partition first and checks that it can boot, so that a power cut after any line leaves a host that boots.
const disableOther = findPartitions + `[ "$(flag -S "$own")" = 1 ] || { echo "the running partition is not marked good"; exit 1; }
flatcar-setgoodroot
[ "$(flag -S "$own")" = 1 ] && [ "$(flag -P "$own")" -gt 0 ] || { echo "flatcar-setgoodroot did not leave the running partition bootable"; exit 1; }
cgpt add -P0 -T0 -S0 "$other"`

// UnstagePartition keeps the next boot from running the update that update-engine has staged. It leaves update-engine
// waiting for a reboot, because in that state it neither writes to the other partition nor downloads the update again.
func UnstagePartition(ctx context.Context, root Root, bus Bus, unstaged Unstaged) error {
	status, err := updateengine.Client{Address: string(bus)}.Status(ctx)
	// Once restarted, update-engine no longer names what it staged.
	switch version := protocol.ParseVersion(status.NewVersion); {
	case err != nil:
		return err
	case status.Operation != updateengine.UpdatedNeedReboot || version != "" && version != unstaged.Version:
		return fmt.Errorf("not unstaging %s, because update-engine no longer has it staged", unstaged.Version)
	}
	if err := root.editRecord(func(record *Record) { record.Unstaged = unstaged }); err != nil {
		return err
	}
	return change(ctx, root, bus, "takes the other partition out of the boot order", disableOther)
}

// ResetEngine has update-engine forget an update that UnstagePartition took out of the boot order, and look for one at once.
// It does nothing if update-engine has forgotten that update already, or has staged another since.
// With removeSentinel, it also removes the sentinel that update-engine left.
func ResetEngine(ctx context.Context, root Root, bus Bus, removeSentinel bool) error {
	engine := updateengine.Client{Address: string(bus)}
	if status, err := engine.Status(ctx); err != nil || status.Operation != updateengine.UpdatedNeedReboot {
		return err
	}
	if flags, err := bus.Partitions(ctx); err != nil || flags.OtherFirst {
		return err
	}
	// This is repeated, because the next download overwrites the other partition, which must not be bootable by then.
	steps := disableOther
	if removeSentinel {
		steps += "\nrm -f ." + DefaultSentinel // a script starts in the host's root directory
	}
	if err := change(ctx, root, bus, "takes the other partition out of the boot order", steps); err != nil {
		return err
	}
	conn, err := bus.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Object("com.coreos.update1", "/com/coreos/update1").CallWithContext(ctx, "com.coreos.update1.Manager.ResetStatus", 0).Err; err != nil {
		return fmt.Errorf("calling update-engine's ResetStatus: %w", err)
	}
	return engine.AttemptUpdate(ctx)
}
