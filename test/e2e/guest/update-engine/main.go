// Command update-engine puts the stand-in update-engine on the bus of an e2e
// node, with methods by which a test ends a check or stages an update.
package main

import (
	"errors"
	"log"
	"os"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/test/standin"
)

const (
	sentinel = "/run/reboot-required"
	// marker is how the real one remembers a staged update when it is restarted.
	marker = "/run/update_engine_autoupdate_completed"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: update-engine BUS_ADDRESS")
	}
	_, err := os.Stat(marker)
	conn, err := standin.StartEngine(os.Args[1], err == nil, exportControl)
	if err != nil {
		log.Fatal(err)
	}
	<-conn.Context().Done()
	log.Fatal("lost the bus")
}

func exportControl(engine standin.Engine, conn *dbus.Conn) error {
	return conn.ExportMethodTable(map[string]any{
		"FinishCheck": func() *dbus.Error { return reply(engine.FinishCheck()) },
		"Stage": func(version string) *dbus.Error {
			return reply(errors.Join(os.WriteFile(sentinel, nil, 0o644), os.WriteFile(marker, nil, 0o644), engine.Stage(version)))
		},
	}, "/", "test.Control")
}

func reply(err error) *dbus.Error {
	if err != nil {
		return dbus.MakeFailedError(err)
	}
	return nil
}
