package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

// DefaultSentinel is where Debian and Ubuntu ask for a reboot.
const DefaultSentinel = "/run/reboot-required"

// Sentinel is the host path of a file whose existence asks for a reboot. Empty is none.
type Sentinel string

// ParseSentinel checks and cleans a path.
func ParseSentinel(path string) (Sentinel, error) {
	if path = protocol.Unquote(path); path == "" {
		return "", nil
	}
	if !filepath.IsAbs(path) || strings.HasSuffix(path, "/") {
		return "", errors.New("give the file's absolute path on the host, such as " + DefaultSentinel)
	}
	path = filepath.Clean(path)
	// /var/run is a symlink to /run on every systemd host, but the agent's pod does not see that
	// link.
	if rest, ok := strings.CutPrefix(path, "/var/run/"); ok {
		path = "/run/" + rest
	}
	return Sentinel(path), nil
}

// Exists reports whether the sentinel file exists. It returns an error if it cannot tell, as when
// the file's directory is not mounted into the pod.
func (r Root) Exists(sentinel Sentinel) (bool, error) {
	if sentinel == "" {
		return false, nil
	}
	hostDir := filepath.Dir(string(sentinel))
	dir, err := r.resolve(hostDir)
	if err == nil {
		if _, err = os.Lstat(filepath.Join(dir, filepath.Base(string(sentinel)))); err == nil {
			return true, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		// A directory below /run may be created later, so only /run itself must exist. Any other
		// missing directory is a configuration error.
		if run := filepath.Join(string(r), "run"); strings.HasPrefix(dir, run+"/") {
			dir = run
		}
		if _, err = os.Stat(dir); err == nil && r.isMountPointParent(dir) {
			err = errors.New("it is not mounted")
		}
	}
	if err != nil {
		return false, fmt.Errorf("cannot see the host's %s, the directory of --sentinel (%w); it must exist, and be readable at %s",
			hostDir, err, filepath.Join(string(r), hostDir))
	}
	return false, nil
}

// isMountPointParent reports whether dir is not the host's own directory, but one that the
// container runtime created to hold mount points, such as /host/etc. Such a directory is on the
// container's file system.
func (r Root) isMountPointParent(dir string) bool {
	device := func(path string) uint64 {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // zero then matches no directory
		return stat.Dev
	}
	root := string(r)
	own := device(root)
	madeOfMounts := root != "/" && device(filepath.Dir(root)) == own && device(filepath.Join(root, bootIDPath)) != own
	return madeOfMounts && device(dir) == own
}

// WatchSentinel calls changed whenever the sentinel may have come or gone,
// until ctx ends or the watch fails.
func (r Root) WatchSentinel(ctx context.Context, sentinel Sentinel, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	for {
		dir, err := r.resolve(filepath.Dir(string(sentinel)))
		if err != nil {
			return err
		}
		// Watch each directory on the path from the top down, so that one that does not exist yet
		// is noticed by the watch on its parent.
		watched := string(r)
		for name := range strings.SplitSeq("/"+strings.TrimPrefix(dir, watched), "/") {
			watched = filepath.Join(watched, name)
			if err := watcher.Add(watched); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		changed()
		for path, relevant := filepath.Join(dir, filepath.Base(string(sentinel)))+"/", false; !relevant; {
			select {
			case <-ctx.Done():
				return nil
			case event := <-watcher.Events:
				relevant = strings.HasPrefix(path, filepath.Clean(event.Name)+"/")
			case <-watcher.Errors: // events were lost
				relevant = true
			}
		}
	}
}
