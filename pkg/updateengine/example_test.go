package updateengine_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/standin"
)

// Wait until an update is staged.
func ExampleClient_Watch() {
	address, stop := hostWithUpdate("4593.2.5")
	defer stop()

	client := updateengine.Client{Address: address} // on a real host, leave Address out
	for status, err := range client.Watch(context.Background()) {
		if err != nil {
			fmt.Println("still trying:", err)
			continue
		}
		if status.Operation == updateengine.UpdatedNeedReboot {
			fmt.Println("reboot to run", status.NewVersion)
			break
		}
	}
	// Output: reboot to run 4593.2.5
}

// hostWithUpdate starts a private bus with a stand-in for update-engine on it.
func hostWithUpdate(version string) (address string, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	host, err := standin.Start(standin.Config{Dir: dir, NoLocksmithd: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := host.Stage(version); err != nil {
		log.Fatal(err)
	}
	return host.BusAddress(), func() {
		_ = host.Close()
		_ = os.RemoveAll(dir)
	}
}
