package main

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// hostLock keeps the host unit and an agent pod from managing one host at the same time. It is two
// file locks. The unit takes claim to ask the pod to stop, and takes work once the pod has released
// it. The kernel frees both locks when a process ends, however it ends.
type hostLock struct{ claim, work *os.File }

func openHostLock(root string) (hostLock, error) {
	dir := filepath.Join(root, "var/lib/rota")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return hostLock{}, err
	}
	// Any process that can open a file can lock it, so the files are readable by their owner only.
	claim, claimErr := os.OpenFile(filepath.Join(dir, "claim.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	work, workErr := os.OpenFile(filepath.Join(dir, "work.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	return hostLock{claim, work}, errors.Join(claimErr, workErr)
}

// takeForUnit reports whether the host unit got both locks. It keeps the claim even if a pod still
// has the work lock, because the claim is what tells that pod to stop.
func (l hostLock) takeForUnit() bool {
	return flock(l.claim, unix.LOCK_EX) && flock(l.work, unix.LOCK_EX)
}

// takeForPod reports whether a pod got the work lock. It does not try while the host unit has the
// claim.
func (l hostLock) takeForPod() bool { return !l.claimed() && flock(l.work, unix.LOCK_SH) }

// claimed reports whether the host unit has the claim. Only a pod may call it, because it ends by
// unlocking the caller's own claim.
func (l hostLock) claimed() bool {
	defer flock(l.claim, unix.LOCK_UN)
	return !flock(l.claim, unix.LOCK_SH)
}

func (l hostLock) release() {
	flock(l.work, unix.LOCK_UN)
	flock(l.claim, unix.LOCK_UN)
}

// flock tries a lock without waiting, and reports false only if another process has it. Any other
// error counts as success, so that broken locking does not leave the host without an agent.
func flock(file *os.File, how int) bool {
	return !errors.Is(unix.Flock(int(file.Fd()), how|unix.LOCK_NB), unix.EWOULDBLOCK)
}
