package guest

import (
	"context"
	"errors"
	"os/exec"
	"strings"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
)

// planeAddress is on the sandbox's loopback. QEMU makes the guest's connections
// from the sandbox, which has no route out, so the guest can reach nothing else.
const planeAddress = "10.77.0.1"

var errOutside = errors.New("not in a sandbox: TestMain must call sandbox.MainWithoutRoot")

// StartControlPlane starts a control plane that the guest can join. Its logs go to the directory logs.
func StartControlPlane(ctx context.Context, logs string) (*lab.ControlPlane, error) {
	if !sandbox.Inside() {
		return nil, errOutside
	}
	ip := exec.CommandContext(ctx, "ip", "-batch", "-")
	ip.Stdin = strings.NewReader("link set lo up\naddress replace " + planeAddress + "/32 dev lo\n")
	if _, err := command.Output(ip); err != nil {
		return nil, err
	}
	return lab.StartControlPlaneFor(ctx, lab.RealNodes{Names: []string{Name}, Address: planeAddress, Scratch: sandbox.Scratch, Logs: logs})
}
