// Package guest runs a Debian 13 machine under QEMU, with its own firmware, boot
// loader and kernel. It has an old kernel installed, and a new one in a local
// repository. It runs neither kubelet nor Rota until a test starts them.
//
// It works only inside a sandbox, after Prepare, and for one guest at a time.
package guest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
)

// Name is the guest's host name, and so the name of its Node.
const Name = "node-1"

// Options describe a Guest.
type Options struct {
	// Checkout is where Prepare has built Rota.
	Checkout lab.Checkout
	// Plane comes from StartControlPlane.
	Plane *lab.ControlPlane
	// Logs is the directory for console.log.
	Logs string
	// OnShutdown is called when logind announces a shutdown, which is before systemd stops any pod.
	OnShutdown func()
}

// Guest is a running virtual machine.
type Guest struct {
	Kernels Kernels

	console   string
	boots     atomic.Int32
	shutdowns atomic.Int32
	ctx       context.Context
	end       context.CancelCauseFunc
	exited    chan struct{}
}

// Start switches the guest on, and does not wait for it to boot. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Guest, error) {
	if !sandbox.Inside() {
		return nil, errOutside
	}
	disk, err := findImage()
	if err != nil {
		return nil, err
	}
	g := &Guest{console: filepath.Join(options.Logs, "console.log"), exited: make(chan struct{})}
	if g.Kernels, err = disk.kernels(); err != nil {
		return nil, err
	}
	// The share holds only links and one small file, and ends with the sandbox.
	share, err := os.MkdirTemp(sandbox.Scratch, "share-")
	if err != nil {
		return nil, err
	}
	if err := fillShare(ctx, share, options.Checkout, options.Plane); err != nil {
		return nil, err
	}

	g.ctx, g.end = context.WithCancelCause(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(g.ctx, qemu, qemuArgs(disk, share, g.console)...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	notices, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(g.exited)
		g.follow(notices, options.OnShutdown)
		g.end(errors.Join(errors.New("QEMU has exited"), cmd.Wait(), errors.New(complaints.String())))
	}()
	return g, nil
}

// follow reads what the guest's boot-notice.service and shutdown-notice.service print, until QEMU exits.
func (g *Guest) follow(notices io.Reader, onShutdown func()) {
	for lines := bufio.NewScanner(notices); lines.Scan(); {
		// The firmware writes to this port too, and may leave a line unfinished.
		switch line := lines.Text(); {
		case strings.HasSuffix(line, "guest has booted"):
			g.boots.Add(1)
		case strings.HasSuffix(line, "boolean true"):
			onShutdown()
			g.shutdowns.Add(1)
		}
	}
}

// CheckBoots returns nil if the guest has booted this many times, far enough for Run.
func (g *Guest) CheckBoots(want int) error {
	if got := int(g.boots.Load()); got != want {
		return fmt.Errorf("the guest has booted %d times, want %d", got, want)
	}
	return nil
}

// CheckShutdowns returns nil once logind has announced this many shutdowns.
func (g *Guest) CheckShutdowns(want int) error {
	if got := int(g.shutdowns.Load()); got != want {
		return fmt.Errorf("logind has announced %d shutdowns, want %d", got, want)
	}
	return nil
}

// Console returns all that the firmware, the kernels and the journal have written to the serial console.
func (g *Guest) Console() (string, error) {
	text, err := os.ReadFile(g.console)
	return string(text), err
}

// Context ends when the guest is closed, or QEMU exits of itself; its cause says which.
func (g *Guest) Context() context.Context { return g.ctx }

// Close cuts the guest's power.
func (g *Guest) Close() error {
	err := context.Cause(g.ctx)
	g.end(nil)
	<-g.exited
	return err
}
