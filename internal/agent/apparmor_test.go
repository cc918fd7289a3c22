package agent_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/host"
)

func TestAppArmorRefusalIsNamedWithItsRemedy(t *testing.T) {
	r := newRig(t)
	r.config.Bus = refusingBus(r, `An AppArmor policy prevents this sender from sending this message to this recipient; `+
		`type="method_call", sender="(null)" (inactive) interface="org.freedesktop.DBus" member="Hello" `+
		`error name="(unset)" requested_reply="0" destination="org.freedesktop.DBus" (bus)`)
	a := r.start()
	r.awaitReport(`"dbus"`, "AppArmor", "appArmorProfile.type to Unconfined")
	r.await("readiness, which no fault of the host affects", func() bool { return a.Ready() == nil })
}

func TestOtherRefusalIsNotBlamedOnAppArmor(t *testing.T) {
	r := newRig(t)
	r.config.Bus = refusingBus(r, "Rejected send message, 1 matched rules")
	r.start()
	if report := r.awaitReport("Rejected send message"); strings.Contains(report, "AppArmor") {
		t.Errorf("the report is %s", report)
	}
}

func (r *rig) socketDir() string {
	dir, err := os.MkdirTemp("", "rota-bus-") // the test's own is too long for a socket
	r.must(err)
	r.t.Cleanup(func() { r.must(os.RemoveAll(dir)) })
	return dir
}

// refusingBus denies every client's Hello. It is a mock, since a real daemon
// would need AppArmor in the kernel, and root to load a profile.
func refusingBus(r *rig, message string) host.Bus {
	socket := filepath.Join(r.socketDir(), "socket")
	listener, err := net.Listen("unix", socket)
	r.must(err)
	r.t.Cleanup(func() { r.must(listener.Close()) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_ = refuseHello(conn, message) // the client may hang up at any point
			}()
		}
	}()
	return host.Bus("unix:path=" + dbus.EscapeBusAddressValue(socket))
}

func refuseHello(conn net.Conn, message string) error {
	in := bufio.NewReader(conn)
	// The answers to AUTH, AUTH EXTERNAL, NEGOTIATE_UNIX_FD and BEGIN.
	for _, answer := range []string{"REJECTED EXTERNAL\r\n", "OK " + strings.Repeat("0", 32) + "\r\n", "ERROR\r\n", ""} {
		if _, err := in.ReadString('\n'); err != nil {
			return err
		}
		if _, err := io.WriteString(conn, answer); err != nil {
			return err
		}
	}
	hello, err := dbus.DecodeMessage(in)
	if err != nil {
		return err
	}
	refusal := dbus.Message{Type: dbus.TypeError, Body: []any{message}, Headers: map[dbus.HeaderField]dbus.Variant{
		dbus.FieldErrorName:   dbus.MakeVariant("org.freedesktop.DBus.Error.AccessDenied"),
		dbus.FieldReplySerial: dbus.MakeVariant(hello.Serial()),
		dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(message)),
	}}
	if err := refusal.EncodeTo(conn, binary.LittleEndian); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, in)
	return err
}
