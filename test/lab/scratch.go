package lab

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// scratch is a private directory that is removed however this program ends.
type scratch struct {
	path     string
	sweeper  *exec.Cmd
	lifeline io.Closer
}

// sweep waits for its input to close, which the kernel does even after a panic or
// SIGKILL. It tries twice, as dying children may still be writing.
const sweep = `read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`

func newScratch(parent string) (*scratch, error) {
	path, err := os.MkdirTemp(parent, "rota-lab-")
	if err != nil {
		return nil, err
	}
	sweeper := exec.Command("sh", "-c", sweep, path)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	lifeline, err := sweeper.StdinPipe()
	if err == nil {
		err = sweeper.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &scratch{path: path, sweeper: sweeper, lifeline: lifeline}, nil
}

func (s *scratch) remove() error {
	return errors.Join(s.lifeline.Close(), s.sweeper.Wait())
}
