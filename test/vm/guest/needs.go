package guest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"runtime"
)

// checkMachine returns nil if this machine can run a guest.
func checkMachine() error {
	if runtime.GOARCH != "amd64" {
		return errors.New("the guest is an amd64 system that runs this machine's kubelet; use an amd64 machine")
	}
	return errors.Join(need(qemu, "qemu-system-x86"), need("ip", "iproute2"))
}

// checkBuilder returns nil if this user can build the guest's disk.
func checkBuilder() error {
	err := need("mmdebstrap", "mmdebstrap")
	if os.Geteuid() == 0 {
		return err
	}
	return errors.Join(err, need("newuidmap", "uidmap"), needIDs("/etc/subuid"), needIDs("/etc/subgid"))
}

func need(program, debianPackage string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not on PATH; install it, on Debian with: apt-get install %s", program, debianPackage)
	}
	return nil
}

// needIDs looks for the range of ids that will own the files of the new system.
func needIDs(file string) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	ranges, _ := os.ReadFile(file) // a missing file has no range either
	if !regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(me.Username) + `|` + me.Uid + `):`).Match(ranges) {
		return fmt.Errorf("%s has no range for %s; add one with usermod --add-subuids and --add-subgids, or run as root", file, me.Username)
	}
	return nil
}
