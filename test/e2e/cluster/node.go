package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
)

// rebootStatus is how systemd-nspawn exits when its container asks to reboot.
const rebootStatus = 133

// Node is a container that boots again whenever it reboots.
type Node struct {
	Name string
	// KeepDown makes the node stay down after a shutdown, for as long as it is set.
	KeepDown atomic.Bool
	// RollBack makes a boot drop the staged update and run the old version.
	RollBack atomic.Bool

	cluster *Cluster
	number  int
	binds   []string

	mu          sync.Mutex
	cgroup      sandbox.Cgroup // nil while the node is down
	nextVersion string         // what the next boot runs, if not the same again
}

// Run runs a command in the node, and returns what it printed.
func (n *Node) Run(ctx context.Context, args ...string) (string, error) {
	pid, err := n.systemd()
	if err != nil {
		return "", err
	}
	// The name check keeps the command out of a node that is only half set up.
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{
		"--target", strconv.Itoa(pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd", "--",
		"/bin/sh", "-c", `[ "$(uname -n)" = "$0" ] && exec "$@"`, n.Name,
	}, args...)...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin"}
	return command.Output(cmd)
}

// Stage has update-engine install a version for the next boot.
func (n *Node) Stage(ctx context.Context, version string) error {
	n.mu.Lock()
	n.nextVersion = version
	n.mu.Unlock()
	_, err := n.Run(ctx, "busctl", "call", "com.coreos.update1", "/", "test.Control", "Stage", "s", version)
	return err
}

// FallBack reboots the node unasked, and has the boot loader start an earlier version.
func (n *Node) FallBack(ctx context.Context, version string) error {
	n.mu.Lock()
	n.nextVersion = version
	n.mu.Unlock()
	_, err := n.Run(ctx, "systemd-run", "--on-active=100ms", "--timer-property=AccuracySec=10ms", "systemctl", "reboot")
	return err
}

// Down reports whether the node has shut down and not yet begun to boot.
func (n *Node) Down() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cgroup == nil
}

// systemd finds the node's PID 1, by its id in the sandbox.
func (n *Node) systemd() (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cgroup == nil {
		return 0, fmt.Errorf("%s is down", n.Name)
	}
	procs, err := os.ReadFile(filepath.Join(n.cgroup.Systemd(), "payload/init.scope/cgroup.procs"))
	if err != nil {
		return 0, fmt.Errorf("%s runs no systemd: %w", n.Name, err)
	}
	first, _, _ := strings.Cut(string(procs), "\n")
	return strconv.Atoi(first)
}

// run plays the power supply and the boot loader until ctx ends.
func (n *Node) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := errors.Join(n.loadVersion(), n.plugIn()); err != nil {
			return err
		}
		if err := errors.Join(n.boot(ctx), n.unplug()); err != nil {
			return err
		}
		_ = lab.Await(ctx, func() error { // fails only as ctx ends
			if n.KeepDown.Load() {
				return errors.New("kept down")
			}
			return nil
		})
	}
	return nil
}

func (n *Node) loadVersion() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	version := n.nextVersion
	n.nextVersion = ""
	if version == "" || n.RollBack.Load() {
		return nil
	}
	return n.writeFile("/usr/lib/os-release", standin.OSRelease(version))
}

// boot returns when the node has shut down to reboot, or ctx has cut its power.
func (n *Node) boot(ctx context.Context) (err error) {
	cgroup, err := sandbox.NewCgroup(n.Name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cgroup.Remove()) }()
	console, err := os.OpenFile(filepath.Join(n.cluster.logs, n.Name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer console.Close()
	noticeShutdown, err := n.watchForShutdown(ctx, console)
	if err != nil {
		return err
	}
	defer noticeShutdown()

	cmd := cgroup.Command(append([]string{
		"systemd-nspawn", "--boot", "--directory=" + n.path("root"), "--machine=" + n.Name,
		"--register=no", "--keep-unit", "--settings=no", "--console=read-only",
		"--resolv-conf=off", "--timezone=off", "--link-journal=no",
		"--network-namespace-path=/run/netns/" + n.Name,
		"--capability=CAP_NET_ADMIN", "--system-call-filter=@keyring bpf",
	}, n.binds...)...)
	cmd.Stdout, cmd.Stderr = console, console
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	if err := cmd.Start(); err != nil {
		return err
	}
	n.setPower(cgroup)
	defer n.setPower(nil)
	defer context.AfterFunc(ctx, func() { n.cutPower(cmd.Process) })()
	if err := cmd.Wait(); ctx.Err() == nil && cmd.ProcessState.ExitCode() != rebootStatus {
		return errors.Join(fmt.Errorf("it stopped without asking to reboot; see %s", console.Name()), err)
	}
	return nil
}

func (n *Node) setPower(cgroup sandbox.Cgroup) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cgroup = cgroup
}

// cutPower kills the node's systemd, and so all its processes. Failing that it
// kills nspawn, which takes its container along but leaves nobody to reap it.
func (n *Node) cutPower(nspawn *os.Process) {
	if pid, err := n.systemd(); err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
		_ = nspawn.Kill() // fails only if it has already ended
	}
}

// watchForShutdown tells the observer when logind announces a shutdown, which is
// before kubelet or systemd stops any pod. Calling ended closes the boot, and
// counts a shutdown that went round logind.
func (n *Node) watchForShutdown(ctx context.Context, console io.Writer) (ended func(), err error) {
	notices, err := os.OpenFile(n.path("notices"), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	notice := sync.OnceFunc(func() {
		if ctx.Err() == nil && n.cluster.Observer != nil {
			n.cluster.Observer.Shutdown(ctx, n.Name)
		}
	})
	go func() {
		for lines := bufio.NewScanner(notices); lines.Scan(); {
			if strings.TrimSpace(lines.Text()) == "boolean true" {
				notice()
				fmt.Fprintln(console, "e2e: logind has announced the shutdown")
			}
		}
	}()
	return func() {
		notice()
		notices.Close()
	}, nil
}
