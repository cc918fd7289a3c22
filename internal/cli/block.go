package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newBlockCommand(connection connection) *cobra.Command {
	cmd := versionCommand(connection, &cobra.Command{
		Use:   "block [OS/]VERSION",
		Short: "Stop nodes from rebooting into a version",
		Long: `Stop nodes from rebooting into a version. VERSION may start with <, <=, > or >=,
to block a range; put that in quotes.

OS is the ID field of /etc/os-release. Without it, the version is blocked for
every OS.

The update stays staged on the hosts, so a reboot by other means still applies it.`,
		Example: `  kubectl rota block 4593.2.5 --reason "breaks the storage driver"
  kubectl rota block 'flatcar/>=4600'`,
		ValidArgsFunction: connection.completeVersions,
	}, func(m *mutation, entry protocol.Release, list *blockList) ([]string, error) {
		return list.block(entry, m.reason), nil
	})
	describeReason(cmd, "Why it is blocked; shown in status and versions")
	return cmd
}

func newUnblockCommand(connection connection) *cobra.Command {
	return versionCommand(connection, &cobra.Command{
		Use:   "unblock [OS/]VERSION",
		Short: "Allow nodes to reboot into a blocked or suspect version again",
		Long: `Allow nodes to reboot into a blocked or suspect version again.

This works whether the block was set by a person, or by Rota after a bad update.
Without an OS, the version is unblocked for every OS. Give a range as it was
blocked. To lift a block of the policy's blockedVersions, edit the policy.`,
		Example:           "  kubectl rota unblock 4593.2.5",
		ValidArgsFunction: connection.completeBlocked,
	}, func(m *mutation, entry protocol.Release, list *blockList) ([]string, error) {
		// What cannot be read here only makes the output less complete.
		status, _ := m.Status(m.cmd.Context())
		lines, err := list.unblock(entry, status.Suspects)
		if stored, _ := m.Policy(m.cmd.Context()); stored.BlockedVersions.Has(entry) {
			lines = append(lines, fmt.Sprintf("The policy's blockedVersions still blocks it; remove %s there.", stored.BlockedVersions.Covering(entry)))
		}
		return lines, err
	})
}

// versionCommand builds a command that takes one version or range, and edits what the Lease blocks.
func versionCommand(connection connection, cmd *cobra.Command, edit func(*mutation, protocol.Release, *blockList) (lines []string, _ error)) *cobra.Command {
	var entry protocol.Release
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		typed := strings.Join(args, " ")
		if strings.ContainsAny(typed, "<>≤≥") {
			if entry, err = protocol.ParseEntry(typed); err != nil {
				return fmt.Errorf("%q %w", typed, err)
			}
			return nil
		}
		named := protocol.ParseBlocked(typed)
		if len(named) != 1 || strings.ContainsAny(string(named[0].Version), "/:=*") || strings.ContainsAny(string(named[0].Version[:1]), "~^") {
			return fmt.Errorf("name one version or range, as in: %[1]s 4593.2.5, or %[1]s 'flatcar/>=4600'", cmd.CommandPath())
		}
		entry = named[0]
		return nil
	}
	return connection.mutatingCommand(cmd, func(m *mutation) error {
		err := m.editLeaseKeys(func(object *coordinationv1.Lease) (map[string]string, []string, error) {
			list := blockList{lease: cluster.LeaseOf(object), changes: map[string]string{}}
			// A single version can be blocked whatever state the rest of the Lease is in.
			if stored, set := object.Annotations[protocol.KeyBlocks]; set {
				var err error
				if list.lease.Blocks, err = protocol.DecodeBlocks(stored); err != nil {
					return nil, nil, fmt.Errorf("cannot read the annotation %s of the reboot Lease: %w; upgrade this plugin, or remove it", protocol.KeyBlocks, err)
				}
			}
			lines, err := edit(m, entry, &list)
			return list.changes, lines, err
		})
		if err == nil {
			m.noteIfNotActedOn()
		}
		return err
	})
}

// A blockList is what the Lease blocks, with the changes that a command makes to its annotations.
type blockList struct {
	lease   *cluster.Lease
	changes map[string]string
}

func (l *blockList) versions() protocol.Versions {
	return protocol.ParseBlocked(l.lease.Annotations[protocol.KeyBlocked])
}

func (l *blockList) setBlocks(blocks protocol.Blocks) {
	if l.changes[protocol.KeyBlocks] = ""; len(blocks) > 0 {
		l.changes[protocol.KeyBlocks] = blocks.Encode()
	}
}

func (l *blockList) block(entry protocol.Release, why reasonFlag) []string {
	if earlier := l.lease.Blocked().Covering(entry); earlier != nil && (!earlier.IsRange() || *earlier == entry) {
		return []string{fmt.Sprintf("%s is already blocked%s, so nothing changed.", entry, protocol.Parenthesize(l.lease.Blocks.ReasonFor(*earlier)))}
	}
	if !entry.IsRange() {
		l.changes[protocol.KeyBlocked] = append(l.versions(), entry).String()
	}
	// An older plugin may have lifted an earlier block of this version, and left its reason.
	blocks := slices.DeleteFunc(slices.Clone(l.lease.Blocks), func(b protocol.Block) bool { return b.Release == entry })
	if entry.IsRange() || why != "" {
		blocks = append(blocks, protocol.Block{Release: entry, Reason: string(why)})
	}
	l.setBlocks(blocks)

	lines := []string{
		fmt.Sprintf("Blocked %s%s. Rota reboots no node into it, except one whose host has already accepted its reboot.", entry, protocol.Parenthesize(string(why))),
		"On a host where it is already staged, a reboot by other means still applies it.",
	}
	// Warn of an unknown version, because a mistyped one blocks nothing and still reports success.
	if l.lease.Err == nil && !slices.ContainsFunc(l.lease.Roll.Versions, func(seen protocol.VersionRecord) bool { return entry.Includes(seen.Release) }) {
		lines = append(lines, "No node has run or staged it so far; check the spelling against kubectl rota versions.")
	}
	return append(lines, "To undo: kubectl rota unblock "+entry.InShell())
}

func (l *blockList) unblock(entry protocol.Release, suspects []protocol.Suspect) (lines []string, _ error) {
	lifted := func(blocked protocol.Release) bool {
		return entry.Covers(blocked) || entry.Version == blocked.Version && cmp.Or(entry.OS, blocked.OS) == blocked.OS
	}
	blocked := l.lease.Blocked()
	left := slices.DeleteFunc(slices.Clone(blocked), lifted)
	// A remaining entry may still include the version: a range, or one without an OS or without the kernel's flavour.
	for _, wider := range left {
		switch {
		case !wider.Includes(protocol.Release{OS: cmp.Or(entry.OS, wider.OS), Version: entry.Version}):
		case wider.IsRange():
			return nil, fmt.Errorf("%s is in the blocked range %s, so nothing changed; to lift that: kubectl rota unblock %s", entry, wider, wider.InShell())
		case wider.OS == "" && entry.OS != "":
			return nil, fmt.Errorf("%s is blocked for every OS, so nothing changed; to lift that: kubectl rota unblock %[1]s", wider)
		default:
			return nil, fmt.Errorf("%s is blocked for every flavour of that kernel, so nothing changed; to lift that: kubectl rota unblock %[1]s", wider)
		}
	}

	const goesOn = "Nodes that have it staged are rebooted into it, each in its turn. To follow: kubectl rota status"
	if len(left) < len(blocked) {
		l.changes[protocol.KeyBlocked] = slices.DeleteFunc(l.versions(), lifted).String()
		l.setBlocks(slices.DeleteFunc(slices.Clone(l.lease.Blocks), func(b protocol.Block) bool { return lifted(b.Release) }))
		lines = []string{fmt.Sprintf("Unblocked %s. %s", entry, goesOn)}
	}
	if at := slices.IndexFunc(suspects, func(s protocol.Suspect) bool { return entry.Includes(s.Release) }); at >= 0 {
		l.changes[protocol.KeyTrust] = append(protocol.ParseBlocked(l.lease.Annotations[protocol.KeyTrust]), entry).String()
		lines = []string{fmt.Sprintf("%s is no longer suspect, although %s. %s", entry, suspects[at].Evidence, goesOn)}
	}
	if lines == nil {
		lines = []string{fmt.Sprintf("%s is not blocked, so nothing changed.", entry)}
	}
	if len(left) > 0 {
		lines = append(lines, fmt.Sprintf("Still blocked: %s", left))
	}
	return lines, nil
}
