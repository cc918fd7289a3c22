package lab

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// LogLines returns all that has been written to the process's log, also by those that it replaced.
func (p *Process) LogLines() ([]string, error) {
	text, err := os.ReadFile(p.log)
	return strings.Split(string(bytes.TrimSpace(text)), "\n"), err
}

// CountGoroutines ends a Go program with SIGQUIT, and counts the stacks that it prints.
func (p *Process) CountGoroutines() (int, error) {
	if err := p.cmd.Process.Signal(syscall.SIGQUIT); err != nil {
		return 0, err
	}
	<-p.exited
	text, err := os.ReadFile(p.log)
	return len(stackHeading.FindAll(text, -1)), err
}

// Goroutine 0 is a thread's own stack.
var stackHeading = regexp.MustCompile(`(?m)^goroutine [1-9]\d* `)
