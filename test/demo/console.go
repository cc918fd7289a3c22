package main

// A person can do to the stand-in hosts what a real one might do by itself.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/lab"
)

const consoleHelp = `In this terminal, type what the hosts should do. With no NODE, it is all of them.

  stage VERSION [NODE...]        download an update, such as 4593.3.0
  unstage [NODE...]              discard the downloaded update, to make way for another
  break-pods VERSION [NODE...]   once booted into that version, get no pod ready
  hang [NODE...]                 stay down after the next shutdown
  fall-back NODE                 crash, and boot the previous version
  crash NODE                     go down and stay down
  boot NODE                      come back, or power-cycle

`

// readLines never closes its channel, so that the demo stays up when there is no more input.
func readLines(in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return lines
}

// obey carries out one line of consoleHelp.
func obey(ctx context.Context, l *lab.Lab, line string) error {
	words := strings.Fields(strings.ToLower(line))
	if len(words) == 0 {
		return nil
	}
	var do func(*lab.Node) error
	switch command, names := words[0], words[1:]; {
	case command == "stage" && len(names) > 0:
		do, words = func(node *lab.Node) error { return stage(node, names[0]) }, names
	case command == "unstage":
		do = unstage
	case command == "break-pods" && len(names) > 0:
		do, words = func(node *lab.Node) error { node.BreakPodsOn(names[0]); return nil }, names
	case command == "hang":
		do = func(node *lab.Node) error { node.KeepDown(); return nil }
	case command == "fall-back" && len(names) > 0:
		do = func(node *lab.Node) error { return fallBack(ctx, node) }
	case command == "crash" && len(names) > 0:
		do = func(node *lab.Node) error { return node.Crash(ctx) }
	case command == "boot" && len(names) > 0:
		do = func(node *lab.Node) error { return node.Boot(ctx) }
	default:
		return fmt.Errorf("that is no command.\n%s", consoleHelp)
	}

	nodes, err := named(l, words[1:])
	for _, node := range nodes {
		if failed := do(node); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", node.Name, failed))
		}
	}
	return err
}

func named(l *lab.Lab, names []string) (nodes []*lab.Node, _ error) {
	if len(names) == 0 {
		return l.Nodes, nil
	}
	for _, name := range names {
		at := slices.IndexFunc(l.Nodes, func(node *lab.Node) bool { return node.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no node %q; they are node-1 to node-%d", name, len(l.Nodes))
		}
		nodes = append(nodes, l.Nodes[at])
	}
	return nodes, nil
}

func stage(node *lab.Node, version string) error {
	if node.Host.Version() == version {
		return errors.New("it runs that version already")
	}
	if staged := node.Host.Staged(); staged != "" && staged != version {
		return fmt.Errorf("it has %s staged, and downloads no other version; type unstage first", staged)
	}
	return node.Host.Stage(version)
}

// unstage leaves a host alone that has downloaded nothing, since its other partition holds the version to fall back to.
// It goes by the updater, which still waits for a reboot for some hours after Rota has unstaged a version.
func unstage(node *lab.Node) error {
	if node.Host.Status().Operation != updateengine.UpdatedNeedReboot {
		return nil
	}
	return node.Host.Unstage()
}

func fallBack(ctx context.Context, node *lab.Node) error {
	_, other := node.Host.Partitions()
	if other.Version == "" || node.Host.Staged() != "" {
		return errors.New("its other partition holds no earlier version")
	}
	return node.FallBack(ctx, other.Version)
}
