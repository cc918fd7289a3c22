package standin

import "github.com/godbus/dbus/v5"

const (
	logindName = "org.freedesktop.login1"
	logindPath = "/org/freedesktop/login1"
)

type logind struct {
	host *Host
	conn *dbus.Conn
}

func (h *Host) exportLogind(conn *dbus.Conn) error {
	return conn.Export(logind{h, conn}, logindPath, logindName+".Manager")
}

func (l logind) CanReboot() (string, *dbus.Error) {
	if read(l.host, &l.host.faults).CannotReboot {
		return "no", nil
	}
	return "yes", nil
}

type inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

func (l logind) ListInhibitors() ([]inhibitor, *dbus.Error) {
	// A kubelet with a shutdown grace period always holds this one.
	locks := []inhibitor{{What: "shutdown", Who: "kubelet", Why: "Stopping pods", Mode: "delay"}}
	if who := read(l.host, &l.host.faults).Inhibitor; who != "" {
		locks = append(locks, inhibitor{What: "sleep:shutdown", Who: who, Why: "Busy", Mode: "block"})
	}
	return locks, nil
}

func (l logind) Reboot(_ bool) *dbus.Error {
	h := l.host
	h.mu.Lock()
	h.rebootCalls++
	err := h.orderReboot(ByBusClient)
	unanswered := h.faults.RebootUnanswered
	h.mu.Unlock()
	if unanswered {
		<-l.conn.Context().Done()
	}
	return err
}

// orderReboot checks access before it checks for a shutdown under way, as logind does.
func (h *Host) orderReboot(by Orderer) *dbus.Error {
	switch {
	case h.faults.RebootRefused:
		return accessDenied()
	case h.shutdownBy != "":
		return busError(logindName+".OperationInProgress", "There's already a shutdown or sleep operation in progress")
	case h.faults.RebootDoesNothing:
		return nil
	}
	h.shutdownBy = by
	if h.config.OnShutdown != nil {
		go h.config.OnShutdown()
	}
	return nil
}
