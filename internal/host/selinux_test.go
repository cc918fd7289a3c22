package host

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// The errors and labels are mocks, since real ones would need SELinux in the kernel.
func TestSELinuxIsBlamedOnlyWhereItIsKnownOrLikely(t *testing.T) {
	const (
		known, likely, never = "SELinux denies", "If the host enforces SELinux", ""
		pod, unreadable      = "system_u:system_r:container_t:s0:c1,c2\x00", ""
	)
	denial := func(text string) error {
		reply := dbus.Error{Name: errorAccessDenied}
		reply.Body = append(reply.Body, text)
		return fmt.Errorf("masking: %w", reply)
	}
	socket := func(cause error) error {
		return fmt.Errorf("%w: %w", ErrNoBus, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", cause)})
	}
	file := &fs.PathError{Op: "open", Path: "/host/etc/os-release", Err: unix.EACCES}
	before := ownLabelPath
	t.Cleanup(func() { ownLabelPath = before })
	for name, test := range map[string]struct {
		err         error
		label, want string
	}{
		"dbus-daemon":           {denial("An SELinux policy prevents this sender from sending this message to this recipient"), pod, known},
		"systemd":               {denial("SELinux policy denies access."), unreadable, known},
		"dbus-broker":           {denial("Sender is not authorized to send message"), pod, likely},
		"the socket":            {socket(unix.EACCES), pod, likely},
		"a file":                {file, pod, likely},
		"an older policy":       {file, "system_u:system_r:svirt_lxc_net_t:s0:c1,c2\x00", likely},
		"an unreadable label":   {file, unreadable, likely},
		"already spc_t":         {file, "system_u:system_r:spc_t:s0\x00", never},
		"a host unit":           {file, "system_u:system_r:unconfined_service_t:s0\x00", never},
		"a host with AppArmor":  {file, "unconfined\n", never},
		"the bus's own rules":   {denial("Rejected send message, 1 matched rules"), pod, never},
		"a bus that is stopped": {socket(unix.ECONNREFUSED), pod, never},
	} {
		ownLabelPath = filepath.Join(t.TempDir(), "label")
		if test.label != unreadable {
			Root(filepath.Dir(ownLabelPath)).with(t, "label", test.label)
		}
		if got := SELinuxAdvice(test.err); !strings.HasPrefix(got, test.want) || (got == "") != (test.want == never) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
