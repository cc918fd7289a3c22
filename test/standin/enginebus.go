package standin

import (
	"errors"

	"github.com/godbus/dbus/v5"
)

const (
	engineName      = "com.coreos.update1"
	enginePath      = "/com/coreos/update1"
	engineInterface = engineName + ".Manager"
)

// joinBus takes the daemon's name once extend has added its own objects, and
// sends the signal with which the daemon starts.
func (e *Engine) joinBus(b *bus, extend func(*dbus.Conn) error) error {
	err := b.join(engineName, func(conn *dbus.Conn) error {
		e.mu.Lock()
		e.conn = conn
		e.mu.Unlock()
		return errors.Join(extend(conn), conn.Export(engineObject{e, conn}, enginePath, engineInterface))
	})
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.announce(e.status)
	return nil
}

// announce sends the status signal. The caller must hold e.mu.
func (e *Engine) announce(status Status) {
	if e.conn != nil {
		_ = emitStatus(e.conn, status) // lost if the bus has gone
	}
	if e.needsReboot() {
		e.onNeedReboot()
	}
}

func emitStatus(conn *dbus.Conn, s Status) error {
	return conn.Emit(enginePath, engineInterface+".StatusUpdate", s.LastChecked, s.Progress, string(s.Operation), s.Version, s.Size)
}

// engineObject has the daemon's three methods.
type engineObject struct {
	engine *Engine
	conn   *dbus.Conn
}

func (o engineObject) GetStatus() (lastChecked int64, progress float64, operation, version string, size int64, err *dbus.Error) {
	o.engine.mu.Lock()
	s, faults := o.engine.status, *o.engine.faults
	o.engine.mu.Unlock()
	switch {
	case faults.StatusDenied:
		err = accessDenied()
	case faults.StatusUnanswered:
		<-o.conn.Context().Done()
	}
	return s.LastChecked, s.Progress, string(s.Operation), s.Version, s.Size, err
}

// AttemptUpdate succeeds however the check ends. Unlike the timer, it sends no signal if an update
// is already staged.
func (o engineObject) AttemptUpdate() *dbus.Error {
	return o.call(func() error {
		o.engine.attempts++
		return o.engine.beginCheck(o.engine.askServer())
	})
}

func (o engineObject) ResetStatus() *dbus.Error { return o.call(o.engine.resetStatus) }

// call handles a method call, unless the daemon has restarted since: a call to one process must not
// reach the next.
func (o engineObject) call(method func() error) *dbus.Error {
	err := o.engine.whileAlive(func() error {
		if o.engine.conn != o.conn {
			return errEngineStopped
		}
		return method()
	})
	if err != nil {
		return dbus.MakeFailedError(err)
	}
	return nil
}
