package standin

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
)

// The socket's directory admits its owner alone, so the policy can be open.
const busConfig = `<busconfig>
  <listen>%s</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow own="*"/>
    <allow send_destination="*"/>
    <allow receive_sender="*"/>
  </policy>
</busconfig>
`

const busStartTimeout = 30 * time.Second

// bus is a dbus-daemon that can be stopped and started at one address.
type bus struct {
	daemon, dir, address string

	kill     func() // nil while the daemon is stopped
	services map[string]*dbus.Conn
}

func newBus(daemon string) (*bus, error) {
	// A socket's path holds about 100 bytes, which a test's own directory can exceed.
	dir, err := os.MkdirTemp("", "rota-bus-")
	if err != nil {
		return nil, err
	}
	address := "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(dir, "socket"))
	return &bus{daemon: daemon, dir: dir, address: address, services: map[string]*dbus.Conn{}}, nil
}

func (b *bus) start() error {
	config := filepath.Join(b.dir, "bus.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, busConfig, b.address), 0o600); err != nil {
		return err
	}
	listening, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer listening.Close()

	var stderr bytes.Buffer
	cmd := exec.Command(b.daemon, "--config-file", config, "--nofork", "--nosyslog", "--print-address")
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	// The daemon gets its own process group, so that Ctrl-C does not kill it before its owner has
	// cleaned up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig fires when the thread that started the daemon ends, so keep that thread alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- errors.Join(err, stdout.Close())
		if err == nil {
			_ = cmd.Wait() // it only ever ends by being killed
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting dbus-daemon: %w", err)
	}
	b.kill = func() {
		_ = cmd.Process.Kill() // fails only if it has gone already
		<-exited
	}

	if err = listening.SetReadDeadline(time.Now().Add(busStartTimeout)); err == nil {
		_, err = bufio.NewReader(listening).ReadString('\n')
	}
	if err != nil {
		b.stop()
		return fmt.Errorf("dbus-daemon did not start (%w): %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

// stop kills the daemon, if it is running.
func (b *bus) stop() {
	if b.kill != nil {
		b.kill()
		b.kill = nil
	}
	for name := range b.services {
		b.leave(name)
	}
}

// join connects a service, lets it export its objects and then takes its name.
func (b *bus) join(name string, export func(*dbus.Conn) error) error {
	conn, err := dbus.Connect(b.address)
	if err != nil {
		return fmt.Errorf("connecting %s: %w", name, err)
	}
	b.services[name] = conn
	if err := export(conn); err != nil {
		return fmt.Errorf("exporting %s: %w", name, err)
	}
	reply, err := conn.RequestName(name, dbus.NameFlagDoNotQueue)
	if err == nil && reply != dbus.RequestNameReplyPrimaryOwner {
		err = errors.New("it has another owner")
	}
	if err != nil {
		return fmt.Errorf("taking the name %s: %w", name, err)
	}
	return nil
}

// leave disconnects a service, and returns once its name is free. It ignores errors, which mean
// that the bus has stopped and the name is free anyway.
func (b *bus) leave(name string) {
	if conn := b.services[name]; conn != nil {
		_, _ = conn.ReleaseName(name)
		_ = conn.Close()
		delete(b.services, name)
	}
}

// StopBus kills the dbus-daemon. The services keep their state.
func (h *Host) StopBus() {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	h.bus.stop()
}

// RestartBus starts a new dbus-daemon at the same address, stopping the old one if it runs.
func (h *Host) RestartBus() error {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	if h.closed {
		return errClosed
	}
	h.bus.stop()
	return h.startBus()
}

func (h *Host) startBus() error {
	if err := h.bus.start(); err != nil {
		return err
	}
	return errors.Join(
		h.bus.join(systemdName, h.exportSystemd),
		h.bus.join(logindName, h.exportLogind),
		h.syncUpdateEngine(),
	)
}

// announceProperty signals that a property has changed. The signal is lost if the bus is down. The
// caller must hold h.lifecycle.
func (h *Host) announceProperty(service string, object dbus.ObjectPath, iface, name, value string) {
	if conn := h.bus.services[service]; conn != nil {
		_ = conn.Emit(object, "org.freedesktop.DBus.Properties.PropertiesChanged", iface, map[string]dbus.Variant{name: dbus.MakeVariant(value)}, []string{})
	}
}

func busError(name, message string) *dbus.Error {
	return dbus.NewError(name, []any{message})
}

func accessDenied() *dbus.Error {
	return busError("org.freedesktop.DBus.Error.AccessDenied", "Access denied")
}
