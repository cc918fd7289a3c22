package lab

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/rota/rota/test/tools"
)

// Prometheus is a real one on loopback.
type Prometheus struct {
	*Process
	// Address is its host and port.
	Address string
}

// StartPrometheus writes the files to dir and runs there, with prometheus.yml
// and web.yml as its configuration. It returns once Prometheus is ready.
func StartPrometheus(ctx context.Context, dir string, files map[string]string) (*Prometheus, error) {
	path, err := tools.Find(ctx, tools.Prometheus)
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	p := &Prometheus{Address: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
	cmd := exec.Command(path, "--web.listen-address="+p.Address)
	if files["web.yml"] != "" {
		cmd.Args = append(cmd.Args, "--web.config.file=web.yml")
	}
	cmd.Dir, cmd.Env = dir, []string{}
	if p.Process, err = startProcess(cmd, filepath.Join(dir, "prometheus.log")); err != nil {
		return nil, err
	}
	err = Await(ctx, func() error {
		if p.Running() && !p.Logged("Server is ready to receive web requests") {
			return errors.New("not ready")
		}
		return nil
	})
	if err != nil || !p.Running() {
		p.Kill()
		return nil, fmt.Errorf("start Prometheus: %w\n%s", errors.Join(err, p.err), tail(p.log, 10))
	}
	return p, nil
}

// ListensOn gives the address that one of Rota's programs has logged as its own.
func (p *Process) ListensOn() (string, error) {
	if match := listening.FindStringSubmatch(tail(p.log, math.MaxInt)); match != nil {
		return match[1], nil
	}
	return "", errors.New("no address in the log")
}

var listening = regexp.MustCompile(`Listening.*?(127\.0\.0\.1:\d+)`)
