package host

import (
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// ownLabelPath holds the label that SELinux, or another security module, gives this process.
var ownLabelPath = "/proc/self/attr/current"

// podLabel matches the types that confine a pod. Older policies use the second name.
var podLabel = regexp.MustCompile(`:(container_t|svirt_lxc_net_t):`)

// SELinuxAdvice returns advice for an error that SELinux certainly or probably caused, and
// otherwise an empty string. Put it before the error's text, because a long message is cut off at
// the end.
func SELinuxAdvice(err error) string {
	const remedy = "; give its pod the type spc_t, with the chart's selinux.enabled=true or the component deploy/selinux. The refusal was: "
	var denial string
	if reply, _ := errors.AsType[dbus.Error](err); reply.Name == errorAccessDenied {
		denial = reply.Error()
	}
	// dbus-daemon and systemd name SELinux. The kernel and dbus-broker give no cause.
	unexplained := errors.Is(err, unix.EACCES) || strings.Contains(denial, "is not authorized to")
	switch {
	case strings.Contains(denial, "SELinux"):
		return "SELinux denies the agent access" + remedy
	case unexplained && mayBeConfined():
		return "If the host enforces SELinux, that is probably what denies the agent access" + remedy
	}
	return ""
}

// mayBeConfined reports whether SELinux may be confining the agent. It is false only if the
// process's label rules that out, as the label of a host unit or of an spc_t pod does.
func mayBeConfined() bool {
	label, err := os.ReadFile(ownLabelPath)
	return err != nil || podLabel.Match(label)
}
