package standin_test

import (
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

const (
	engineName      = "com.coreos.update1"
	enginePath      = "/com/coreos/update1"
	engineInterface = engineName + ".Manager"
	lastSignal      = engineInterface + ".EndOfTest"
)

// listener is a client of update-engine that keeps every signal, whoever sent it.
type listener struct {
	t       *testing.T
	conn    *dbus.Conn
	signals chan *dbus.Signal
}

type signal struct {
	sender string
	standin.Status
}

func listen(t *testing.T, h *standin.Host) listener {
	t.Helper()
	l := listener{t, connect(t, h), make(chan *dbus.Signal)}
	l.status() // its answer comes after the signal with which the daemon starts
	assert.NoError(t, l.conn.AddMatchSignal(dbus.WithMatchInterface(engineInterface)))
	l.conn.Signal(l.signals)
	return l
}

func (l listener) call(method string) *dbus.Call {
	return l.conn.Object(engineName, enginePath).Call(engineInterface+"."+method, 0)
}

func (l listener) status() (s standin.Status) {
	l.t.Helper()
	assert.NoError(l.t, l.call("GetStatus").Store(&s.LastChecked, &s.Progress, &s.Operation, &s.Version, &s.Size))
	return s
}

// heard returns the signals since its last call. The bus keeps each sender's
// order, so a call to the daemon and then a signal to itself come after them all.
func (l listener) heard() (signals []signal) {
	l.t.Helper()
	l.status()
	assert.NoError(l.t, l.conn.Emit(enginePath, lastSignal))
	for {
		select {
		case raw := <-l.signals:
			switch raw.Name {
			case lastSignal:
				return signals
			case engineInterface + ".StatusUpdate":
				s := signal{sender: raw.Sender}
				assert.NoError(l.t, dbus.Store(raw.Body, &s.LastChecked, &s.Progress, &s.Operation, &s.Version, &s.Size))
				signals = append(signals, s)
			}
		case <-time.After(time.Minute):
			l.t.Fatal("the bus did not return the listener's own signal")
		}
	}
}
