// Command picture rolls a throw-away cluster under `kubectl rota status --watch`,
// and saves as docs/status.svg a frame that the plugin drew halfway through.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

const (
	columns, rows = 80, 24
	nodes         = 6
	policy        = "{settleTime: 2s, minUptime: 0s, drain: {postDelay: 1s}}"
	patience      = 5 * time.Minute
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, patience)
	err := run(ctx)
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	checkout, err := lab.Build(ctx)
	if err != nil {
		return err
	}
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Close()) }()
	cluster, err := plane.NewCluster(ctx)
	if err != nil {
		return err
	}
	l, err := lab.Start(ctx, cluster, checkout, lab.Options{Nodes: nodes, Policy: policy, Downtime: 3 * time.Second})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	if err := startRoll(ctx, l); err != nil {
		return err
	}
	frame, err := capture(ctx, l)
	if err != nil {
		return err
	}
	return os.WriteFile("docs/status.svg", []byte(svg("$ kubectl rota status --watch\n"+frame)), 0o644)
}

func startRoll(ctx context.Context, l *lab.Lab) error {
	app := workload.App{Namespace: l.Namespace, Name: "web", Replicas: nodes, MinAvailable: nodes - 1, WarmUpSeconds: 2}
	if err := app.Create(ctx, l.Client); err != nil {
		return err
	}
	if err := lab.Await(ctx, func() error { return app.CheckReady(ctx, l.Client) }); err != nil {
		return err
	}
	if _, err := l.Rota(ctx, "hold", l.Nodes[nodes-1].Name, "--reason", "disk swap"); err != nil {
		return err
	}
	for _, node := range l.Nodes {
		if err := node.Host.Stage(lab.NextVersion); err != nil {
			return err
		}
	}
	return nil
}

func capture(ctx context.Context, l *lab.Lab) (string, error) {
	watch := l.Command(ctx, lab.Plugin, "status", "--watch", "--kubeconfig", l.Kubeconfig)
	terminal, err := pty.StartWithSize(watch, &pty.Winsize{Cols: columns, Rows: rows})
	if err != nil {
		return "", err
	}
	defer func() { _, _, _ = watch.Process.Kill(), watch.Wait(), terminal.Close() }()

	var frame strings.Builder
	for screen := bufio.NewReader(terminal); ; {
		char, _, err := screen.ReadRune()
		if err != nil {
			return "", fmt.Errorf("the watch ended before the third node rebooted: %w", err)
		}
		frame.WriteRune(char)
		// A frame ends by clearing what is below it.
		if text, whole := strings.CutSuffix(frame.String(), "\r\n\x1b[J"); whole {
			if strings.Contains(text, " 2 of ") && strings.Contains(text, "Rebooting") {
				return text, nil
			}
			frame.Reset()
		}
	}
}
