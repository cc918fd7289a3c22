package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

// removeCgroups tries for a while, since a cgroup stays busy until its processes have gone.
const removeCgroups = `
for cgroup; do
	tries=300
	while [ -d "$cgroup" ] && ! find "$cgroup" -depth -type d -delete 2>/dev/null; do
		[ $((tries -= 1)) -gt 0 ] || { echo "cannot remove $cgroup" >&2; exit 1; }
		sleep 0.1
	done
done`

// Cgroup is one directory in each hierarchy.
type Cgroup []string

// runCgroup is below the caller's cgroup, whose limits thus still apply.
func runCgroup() (Cgroup, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	var dirs Cgroup
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := cmp.Or(strings.TrimPrefix(fields[1], "name="), "unified")
		dirs = append(dirs, filepath.Join(cgroupRoot, hierarchy, fields[2], "rota-e2e"))
	}
	return dirs, err
}

// startSweeper sees to the cgroups, which alone outlast the sandbox. The sweeper
// waits for its input to close, as it does even if this program is killed, and
// keeps the lock until it has done.
func startSweeper(lock *os.File) (sweep func() error, err error) {
	cgroup, err := runCgroup()
	if err != nil {
		return nil, err
	}
	sweeper := cgroup.script("read -r _" + removeCgroups)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	sweeper.ExtraFiles, sweeper.Stderr = []*os.File{lock}, os.Stderr
	lifeline, err := sweeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(lifeline.Close(), sweeper.Wait()) }, sweeper.Start()
}

// NewCgroup creates a cgroup that does not outlast the run.
func NewCgroup(name string) (Cgroup, error) {
	parents, err := runCgroup()
	if err != nil {
		return nil, err
	}
	var cgroup Cgroup
	for _, parent := range parents {
		dir := filepath.Join(parent, name)
		if err := errors.Join(makeCgroupDir(parent), makeCgroupDir(dir)); err != nil {
			return nil, err
		}
		cgroup = append(cgroup, dir)
	}
	return cgroup, nil
}

func makeCgroupDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil || !strings.HasPrefix(dir, cgroupRoot+"/cpuset/") {
		return err
	}
	// A new cpuset takes no process until it has CPUs and memory nodes.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		inherited, err := os.ReadFile(filepath.Join(dir, "..", file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), inherited, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Systemd is the directory in the hierarchy that systemd tracks its units with.
func (c Cgroup) Systemd() string {
	return c[slices.IndexFunc(c, func(dir string) bool { return strings.HasPrefix(dir, cgroupRoot+"/systemd/") })]
}

// Command prepares a command that runs in the cgroup from its first instruction.
func (c Cgroup) Command(args ...string) *exec.Cmd {
	const join = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`
	cmd := c.script(join)
	cmd.Args = append(append(cmd.Args, "--"), args...)
	return cmd
}

// Remove removes the cgroup and all below it, once their processes have ended.
func (c Cgroup) Remove() error {
	if out, err := c.script(removeCgroups).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (c Cgroup) script(script string) *exec.Cmd {
	return exec.Command("sh", append([]string{"-c", script, "sh"}, c...)...)
}
