package standin

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// service is how the main process of a transient unit ended.
type service struct {
	result       string
	code, status int32
}

func (s service) properties() map[string]dbus.Variant {
	return map[string]dbus.Variant{
		"Result":         dbus.MakeVariant(s.result),
		"ExecMainCode":   dbus.MakeVariant(s.code),
		"ExecMainStatus": dbus.MakeVariant(s.status),
	}
}

// StartTransientUnit runs a oneshot's command as a child of the test, in the host's Root.
// Like systemd before 247, it takes only a program's whole path.
func (s systemd) StartTransientUnit(name, _ string, properties []sdbus.Property, _ []sdbus.PropertyCollection) (dbus.ObjectPath, *dbus.Error) {
	var commands []struct {
		Path          string
		Argv          []string
		IgnoreFailure bool
	}
	for _, property := range properties {
		if property.Name == "ExecStart" {
			if err := property.Value.Store(&commands); err != nil {
				return "", dbus.MakeFailedError(err)
			}
		}
	}
	const invalidArgs = "org.freedesktop.DBus.Error.InvalidArgs"
	if len(commands) != 1 {
		return "", busError(invalidArgs, "The stand-in takes one ExecStart.")
	}
	if !filepath.IsAbs(commands[0].Path) {
		return "", busError(invalidArgs, "Path "+commands[0].Path+" is not absolute.")
	}
	cmd := exec.CommandContext(s.conn.Context(), commands[0].Path)
	cmd.Dir = s.host.Root()
	for _, word := range commands[0].Argv[1:] {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(word, "$$", "$"))
	}
	s.host.imitatePartitionTools(cmd)
	return s.queue(name, func() error {
		err := cmd.Run()
		if changeErr := s.host.applyPartitionChanges(); changeErr != nil {
			err = changeErr
		}
		s.host.mu.Lock()
		defer s.host.mu.Unlock()
		s.host.services[unitPath(name)] = describeExit(err)
		return err
	}), nil
}

func describeExit(err error) service {
	const exited, killed, statusNoExec = 1, 2, 203
	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return service{"success", exited, 0}
	case !ran:
		return service{"exit-code", exited, statusNoExec}
	case exit.Exited():
		return service{"exit-code", exited, int32(exit.ExitCode())}
	}
	return service{"signal", killed, 9}
}
