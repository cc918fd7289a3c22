package agent_test

import (
	"strings"
	"testing"
)

func TestSELinuxRefusalIsNamedWithBothRemedies(t *testing.T) {
	r := newRig(t)
	r.config.Bus = refusingBus(r, "An SELinux policy prevents this sender from sending this message to this recipient"+
		strings.Repeat(", and more than a report can hold", 20))
	r.start()
	r.awaitReport(`"dbus"`, "spc_t", "selinux.enabled=true", "deploy/selinux", "An SELinux policy prevents")
}
