// Command update-engine puts the stand-in update-engine on the bus of an e2e
// node, with one more method by which a test stages an update.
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
	conn, err := standin.StartEngine(os.Args[1], err == nil, exportStage)
	if err != nil {
		log.Fatal(err)
	}
	<-conn.Context().Done()
	log.Fatal("lost the bus")
}

func exportStage(engine standin.Engine, conn *dbus.Conn) error {
	stage := func(version string) *dbus.Error {
		err := errors.Join(os.WriteFile(sentinel, nil, 0o644), os.WriteFile(marker, nil, 0o644), engine.Stage(version))
		if err != nil {
			return dbus.MakeFailedError(err)
		}
		return nil
	}
	return conn.ExportMethodTable(map[string]any{"Stage": stage}, "/", "test.Control")
}
