// Package sandbox runs a test program in PID, mount and network namespaces of
// its own. In there it can reach neither the machine's bus, its PID 1 nor its
// network, and when it ends the kernel removes every process, mount and link.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Scratch is a directory in memory that only the sandbox sees.
const Scratch = "/run"

const insideVariable = "ROTA_E2E_SANDBOX"

// Main calls prepare, which has the machine's network, and then starts this
// program again in a sandbox, where Main calls run. It exits with run's result.
// It needs root, and lets the tests make cgroups.
func Main(prepare func(context.Context) error, run func() int) {
	enter(superviseWithCgroups, prepare, run)
}

// MainWithoutRoot is Main for tests that make no cgroups. For a user other than
// root, the sandbox has a user namespace too.
func MainWithoutRoot(prepare func(context.Context) error, run func() int) {
	enter(superviseWithoutRoot, prepare, run)
}

// A supervisor is the part of the program that stays outside. It returns the exit status.
type supervisor func(ctx context.Context, prepare func(context.Context) error) (int, error)

func enter(supervise supervisor, prepare func(context.Context) error, run func() int) {
	var err error
	code := 1
	if Inside() {
		// This also hides the sockets of the machine's bus and systemd.
		if err = unix.Mount("tmpfs", Scratch, "tmpfs", 0, "mode=755"); err == nil {
			code = run()
		}
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		// Pdeathsig fires when the forking thread ends.
		runtime.LockOSThread()
		code, err = supervise(ctx, prepare)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = 1
	}
	os.Exit(code)
}

// Inside reports whether this program runs in its sandbox.
func Inside() bool { return os.Getenv(insideVariable) != "" && os.Getpid() == 1 }

func superviseWithCgroups(ctx context.Context, prepare func(context.Context) error) (code int, err error) {
	if err := checkMachine(ctx); err != nil {
		return 0, err
	}
	lock, err := lockMachine()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	sweep, err := startSweeper(lock)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, sweep()) }()
	if err := prepare(ctx); err != nil {
		return 0, err
	}
	return runInside(ctx)
}

func superviseWithoutRoot(ctx context.Context, prepare func(context.Context) error) (int, error) {
	var flags []string
	if os.Geteuid() != 0 {
		flags = []string{"--map-root-user"}
	}
	if out, err := Contain(ctx, append(flags, "--net", "true")...).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("cannot create namespaces here; allow unprivileged user namespaces, or run as root outside a container: %w: %s", err, out)
	}
	if err := prepare(ctx); err != nil {
		return 0, err
	}
	return runInside(ctx, flags...)
}

// runInside starts this program again in a sandbox, with more flags for unshare, and waits for it.
func runInside(ctx context.Context, flags ...string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := Contain(ctx, slices.Concat(flags, []string{"--net", "--uts", "--ipc", self}, os.Args[1:])...)
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	if cmd.Wait() != nil {
		return 1, context.Cause(ctx) // the tests have said what failed
	}
	return 0, nil
}

// Contain prepares a command whose mounts and children end with it, as it ends
// with this program. Its arguments may begin with more flags for unshare.
func Contain(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "unshare",
		append([]string{"--pid", "--fork", "--kill-child", "--mount", "--mount-proc"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

func checkMachine(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return errors.New("these tests boot containers, and need root; `make test` does not")
	}
	for _, hierarchy := range []string{"systemd", "unified", "memory"} {
		if _, err := os.Stat(cgroupRoot + "/" + hierarchy + "/cgroup.procs"); err != nil {
			return fmt.Errorf("this machine lacks hybrid cgroups (%w); use one booted with systemd.unified_cgroup_hierarchy=0", err)
		}
	}
	if out, err := Contain(ctx, "--net", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot create namespaces here, as in an unprivileged container; use a virtual machine: %w: %s", err, out)
	}
	return nil
}

// lockMachine locks the directory that two runs would share, whatever their
// checkout or home. The lock leaves no file, and ends with its last holder.
func lockMachine() (*os.File, error) {
	lock, err := os.Open(cgroupRoot)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		lock.Close()
		return nil, fmt.Errorf("another run is using this machine; wait for it to end (lock %s: %w)", cgroupRoot, err)
	}
	return lock, nil
}
