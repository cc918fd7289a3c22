package host

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/protocol"
)

const (
	checkTimeout = 2 * time.Minute
	// checkGrace is the time that systemd gets to kill a command that has timed out, and to report
	// that.
	checkGrace = 10 * time.Second

	codeExited   = int32(1)   // CLD_EXITED
	statusNoExec = int32(203) // systemd's own, when it cannot run the program
	// env and the shells exit with these when they cannot run a program, or cannot find it.
	statusCannotRun, statusNotFound = int32(126), int32(127)
)

// Check runs the command on the host as a transient unit. Exit status 0 means
// that a reboot is needed and 1 that it is not. Anything else is an error.
func (b Bus) Check(ctx context.Context, command Command) (needed bool, err error) {
	status, err := b.ask(ctx, question{
		command: command, answers: []int32{0, 1}, timeout: checkTimeout,
		name: fmt.Sprintf("the check command %q", command[0]), advice: ", but must exit with 0 if a reboot is needed and 1 if not",
	})
	return err == nil && status == 0, err
}

// question is a command that gives its answer as an exit status.
type question struct {
	command Command
	answers []int32
	timeout time.Duration
	// name is what errors call it, and advice follows an exit status that is not an answer.
	name, advice string
}

// ask runs a question's command on the host as a transient unit.
func (b Bus) ask(ctx context.Context, q question) (answer int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, q.timeout+3*checkGrace)
	defer cancel()
	ctx, conn, err := b.connectSystemd(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()

	unit := "rota-check-" + strings.ToLower(rand.Text()[:8]) + ".service"
	start := func(ctx context.Context, _, mode string, done chan<- string) (int, error) {
		return conn.StartTransientUnitContext(ctx, unit, mode, q.properties(), done)
	}
	// Errors name the program and not the unit. The unit's name is random, so a lasting fault would
	// otherwise change the report on every run.
	if err := runJob(ctx, "running", protocol.Unit(q.command[0]), start); err != nil {
		return 0, err
	}
	service, err := conn.GetUnitTypePropertiesContext(ctx, unit, "Service")
	if err != nil {
		return 0, fmt.Errorf("asking systemd how %s ended: %w", q.name, err)
	}
	var failure string
	switch status, known := service["ExecMainStatus"].(int32); {
	case service["Result"] == "timeout":
		failure = fmt.Sprint("took more than ", q.timeout)
	case service["ExecMainCode"] != codeExited:
		failure = fmt.Sprintf("did not exit by itself (%v)", service["Result"])
	case known && slices.Contains(q.answers, status):
		return status, nil
	case status == statusNoExec:
		failure = "is missing on the host, or not executable"
	case status == statusCannotRun, status == statusNotFound:
		failure = fmt.Sprintf("exited with status %v, so it or a program that it calls is missing on the host, or not executable", status)
	default:
		failure = fmt.Sprintf("exited with status %v%s", status, q.advice)
	}
	return 0, fmt.Errorf("%s %s; see journalctl -u 'rota-check-*' on the host", q.name, failure)
}

// withAbsolutePath runs a program that is given by name alone through /usr/bin/env, because systemd
// before 247 accepts only an absolute path. It leaves alone the names that env would misread: "-"
// as an option, and "a=b" as a variable.
func (c Command) withAbsolutePath() Command {
	if c[0] == "-" || strings.ContainsAny(c[0], "/=") {
		return c
	}
	return append(Command{"/usr/bin/env", "--"}, c...)
}

func (q question) properties() []systemd.Property {
	command := q.command.withAbsolutePath()
	argv := []string{command[0]}
	for _, word := range command[1:] {
		argv = append(argv, strings.ReplaceAll(word, "$", "$$")) // or systemd would expand variables
	}
	const ignoreFailure = false
	return []systemd.Property{
		systemd.PropDescription("A command of Rota's node agent"),
		systemd.PropType("oneshot"),
		systemd.PropExecStart(argv, ignoreFailure),
		{Name: "SuccessExitStatus", Value: dbus.MakeVariant(struct{ Statuses, Signals []int32 }{Statuses: q.answers})},
		{Name: "TimeoutStartUSec", Value: dbus.MakeVariant(uint64(q.timeout / time.Microsecond))},
		{Name: "TimeoutStopUSec", Value: dbus.MakeVariant(uint64(checkGrace / time.Microsecond))},
		// Keep the unit until this connection closes, so that its result can be read. systemd then
		// removes it, even if it failed.
		{Name: "AddRef", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
}
