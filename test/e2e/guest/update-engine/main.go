// Command update-engine puts the stand-in update-engine on the bus of an e2e
// node, with methods by which a test ends a check or stages an update.
package main

import (
	"log"
	"os"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/test/standin"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: update-engine BUS_ADDRESS")
	}
	conn, err := standin.StartEngine(os.Args[1], "/", exportControl)
	if err != nil {
		log.Fatal(err)
	}
	<-conn.Context().Done()
	log.Fatal("lost the bus")
}

func exportControl(engine *standin.Engine, conn *dbus.Conn) error {
	return conn.ExportMethodTable(map[string]any{
		"FinishCheck": func() *dbus.Error { return reply(engine.Check()) },
		"Stage":       func(version string) *dbus.Error { return reply(engine.Stage(version)) },
	}, "/", "test.Control")
}

func reply(err error) *dbus.Error {
	if err != nil {
		return dbus.MakeFailedError(err)
	}
	return nil
}
