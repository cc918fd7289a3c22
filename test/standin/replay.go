package standin

import (
	"errors"
	"fmt"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/pkg/updateengine"
)

// Replay has the daemon go through a trace without its delays, and calls after
// once the bus has passed on each line's signal. All times are shifted so that
// the trace ends now. Files and partitions change as they did on the real host.
//
// GetStatus gives the line's values, with two exceptions: after an error it
// gives the idle that follows, and a forged line changes nothing.
func (h *Host) Replay(trace Trace, after func(TraceLine) error) error {
	lines, err := trace.Lines()
	if err != nil {
		return err
	}
	shift := time.Now().Unix() - lines[len(lines)-1].At.Unix()
	for _, line := range lines {
		line.At = line.At.Add(time.Duration(shift) * time.Second)
		if line.LastChecked != 0 {
			line.LastChecked += shift
		}
		play := h.replayStatus
		if line.Forged {
			play = h.forgeStatus
		}
		if err = play(line.Status); err == nil {
			err = after(line)
		}
		if err != nil {
			return fmt.Errorf("line %d of the trace %s: %w", line.Number, trace, err)
		}
	}
	return nil
}

func (e *Engine) replayStatus(status Status) error {
	var conn *dbus.Conn
	err := e.whileAlive(func() (err error) {
		if conn = e.conn; conn == nil || e.check != nil {
			return errors.New("a replay needs update-engine on the bus, with no check of its own under way")
		}
		// Two things happened on the real host that have no signal of their own.
		switch staged := status.Operation == updateengine.UpdatedNeedReboot; {
		case e.needsReboot() && !staged:
			err = e.resetStatus()
		case !e.needsReboot() && staged:
			err = e.postInstall()
		}
		err = errors.Join(err, e.enter(status))
		if status.Operation == updateengine.ReportingError {
			e.status = status.idle()
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush(conn)
}

// forgeStatus sends the signal from a connection of its own. locksmithd believes it.
func (h *Host) forgeStatus(status Status) error {
	conn, err := dbus.Connect(h.BusAddress())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(emitStatus(conn, status), flush(conn)); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if status.Operation == updateengine.UpdatedNeedReboot {
		h.runLocksmithd()
	}
	return nil
}

// flush returns once the bus has dealt with all that was sent on the connection.
func flush(conn *dbus.Conn) error {
	return conn.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err
}
