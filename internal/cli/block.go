package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rota/rota/internal/protocol"
)

func newBlockCommand(connection connection) *cobra.Command {
	return versionCommand(connection, block, &cobra.Command{
		Use:   "block [OS/]VERSION",
		Short: "Stop nodes from rebooting into a version",
		Long: `Stop nodes from rebooting into a version.

OS is the ID field of /etc/os-release. Without it, the version is blocked for
every OS.

The update stays staged on the hosts, so a reboot by other means still applies it.`,
		Example: `  kubectl rota block 4593.2.5
  kubectl rota block flatcar/4593.2.5`,
		ValidArgsFunction: connection.completeVersions,
	})
}

func newUnblockCommand(connection connection) *cobra.Command {
	return versionCommand(connection, unblock, &cobra.Command{
		Use:   "unblock [OS/]VERSION",
		Short: "Allow nodes to reboot into a blocked version again",
		Long: `Allow nodes to reboot into a blocked version again.

This works whether the block was set by a person, or by Rota after a bad update.
Without an OS, the version is unblocked for every OS.`,
		Example:           "  kubectl rota unblock 4593.2.5",
		ValidArgsFunction: connection.completeBlocked,
	})
}

// versionCommand builds a command that takes one version, and edits the list of blocked versions.
func versionCommand(connection connection, decide func(protocol.Release, map[string]string) (leaseEdit, error), cmd *cobra.Command) *cobra.Command {
	var named protocol.Blocked
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		named = protocol.ParseBlocked(strings.Join(args, " "))
		if strings.ContainsAny(strings.Join(args, ""), "<>") {
			return fmt.Errorf("a range is not supported; name each version in a command of its own, as in: %s 4593.2.5", cmd.CommandPath())
		}
		if len(named) != 1 || strings.ContainsAny(string(named[0].Version), "/:=*") {
			return fmt.Errorf("name one version, as in: %[1]s 4593.2.5, or %[1]s flatcar/4593.2.5", cmd.CommandPath())
		}
		return nil
	}
	return connection.mutatingCommand(cmd, func(m *mutation) error {
		err := m.editLease(protocol.KeyBlocked, func(lease *coordinationv1.Lease) (leaseEdit, error) { return decide(named[0], lease.Annotations) })
		if err == nil {
			m.noteIfNotActedOn()
		}
		return err
	})
}

func block(release protocol.Release, annotations map[string]string) (leaseEdit, error) {
	stored := annotations[protocol.KeyBlocked]
	blocked := protocol.ParseBlocked(stored)
	if blocked.Has(release) {
		return leaseEdit{stored, []string{fmt.Sprintf("%s is already blocked, so nothing changed.", release)}}, nil
	}
	lines := []string{
		fmt.Sprintf("Blocked %s. Rota reboots no node into it, except one whose host has already accepted its reboot.", release),
		"On a host where it is already staged, a reboot by other means still applies it.",
	}
	// Warn of an unknown version, because a mistyped one blocks nothing and still reports success.
	if roll, err := protocol.DecodeRoll(annotations[protocol.KeyRoll]); err == nil &&
		!slices.ContainsFunc(roll.Versions, func(seen protocol.VersionRecord) bool { return release.Covers(seen.Release) }) {
		lines = append(lines, "No node has run or staged it so far; check the spelling against kubectl rota status.")
	}
	return leaseEdit{append(blocked, release).String(), append(lines, fmt.Sprintf("To undo: kubectl rota unblock %s", release))}, nil
}

func unblock(release protocol.Release, annotations map[string]string) (leaseEdit, error) {
	stored := annotations[protocol.KeyBlocked]
	blocked := protocol.ParseBlocked(stored)
	left := slices.DeleteFunc(slices.Clone(blocked), release.Covers)
	// A remaining entry may still cover the version: one without an OS, or without the kernel's flavour.
	for _, wider := range left {
		switch {
		case !wider.Covers(protocol.Release{OS: cmp.Or(release.OS, wider.OS), Version: release.Version}):
		case wider.OS == "" && release.OS != "":
			return leaseEdit{}, fmt.Errorf("%s is blocked for every OS, so nothing changed; to lift that: kubectl rota unblock %[1]s", wider)
		default:
			return leaseEdit{}, fmt.Errorf("%s is blocked for every flavour of that kernel, so nothing changed; to lift that: kubectl rota unblock %[1]s", wider)
		}
	}
	edit := leaseEdit{left.String(), []string{
		fmt.Sprintf("Unblocked %s. Nodes that have it staged are rebooted into it, each in its turn. To follow: kubectl rota status", release),
	}}
	if len(left) == len(blocked) {
		edit = leaseEdit{stored, []string{fmt.Sprintf("%s is not blocked, so nothing changed.", release)}}
	}
	if len(left) > 0 {
		edit.lines = append(edit.lines, fmt.Sprintf("Still blocked: %s", left))
	}
	return edit, nil
}
