package main

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// hostLock keeps a host unit and a pod from working on one host at once. The
// unit takes claim to ask for the host, and work once the pod has let go of it.
// The kernel frees both when a process ends, however it ends.
type hostLock struct{ claim, work *os.File }

func openHostLock(root string) (hostLock, error) {
	dir := filepath.Join(root, "var/lib/rota")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return hostLock{}, err
	}
	// Whoever can open a file can lock it, so only its owner may.
	claim, claimErr := os.OpenFile(filepath.Join(dir, "claim.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	work, workErr := os.OpenFile(filepath.Join(dir, "work.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	return hostLock{claim, work}, errors.Join(claimErr, workErr)
}

// takeForUnit keeps the claim even when it fails, so that a pod makes way.
func (l hostLock) takeForUnit() bool {
	return flock(l.claim, unix.LOCK_EX) && flock(l.work, unix.LOCK_EX)
}

func (l hostLock) takeForPod() bool { return !l.claimed() && flock(l.work, unix.LOCK_SH) }

// claimed is for a pod to ask.
func (l hostLock) claimed() bool {
	defer flock(l.claim, unix.LOCK_UN)
	return !flock(l.claim, unix.LOCK_SH)
}

func (l hostLock) release() {
	flock(l.work, unix.LOCK_UN)
	flock(l.claim, unix.LOCK_UN)
}

// flock reports false only if another process is in the way. A lock that is
// broken must not leave the host with no agent.
func flock(file *os.File, how int) bool {
	return !errors.Is(unix.Flock(int(file.Fd()), how|unix.LOCK_NB), unix.EWOULDBLOCK)
}
