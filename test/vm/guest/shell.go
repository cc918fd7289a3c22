package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

// shellAddress is on the sandbox's own loopback. QEMU forwards it to the guest's shell.socket.
const shellAddress = "127.0.0.1:2222"

// Run runs a script as root in the guest, with sh -e, and returns what it printed.
func (g *Guest) Run(ctx context.Context, script string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", shellAddress)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = io.WriteString(conn, script)
	if err := errors.Join(err, conn.(*net.TCPConn).CloseWrite()); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	out, succeeded := strings.CutSuffix(string(reply), "\nexit status 0")
	if !succeeded {
		return "", errors.Join(fmt.Errorf("this script failed in the guest:\n%s\nIt printed:\n%s", script, reply), context.Cause(ctx), err)
	}
	return strings.TrimSpace(out), nil
}
