package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// The agent has no capabilities and sees few of the host's files, so it has systemd run
// fixed shell scripts on the host. Nothing that comes from the API is ever passed to one.

// ScriptTimeout is the longest that a script may run.
const ScriptTimeout = time.Minute

// scriptOutput is the file that takes a script's output. A script starts in the host's root directory.
const scriptOutput = "run/rota-script.out"

// scriptHead defines "part NAME COMMAND...", which frames a command's output with its name and exit status.
// The frame is the ASCII record separator, which no text that is read here contains.
const scriptHead = `umask 077; exec >` + scriptOutput + ` 2>&1
export LC_ALL=C SYSTEMD_LOG_TARGET=console SYSTEMD_COLORS=0
part() { printf '\036%s\n' "$1"; shift; "$@"; printf '\036%s' $?; }
`

// part is what one command of a script printed, and how it ended. It is zero for a command that did not run.
type part struct {
	text   string
	status int32
}

func (p part) missing() bool { return p.status == statusNotFound }

// err quotes the last line of a command that failed, which is where programs give their reason.
func (p part) err(command string) error {
	lines := strings.Split(strings.TrimSpace(p.text), "\n")
	return fmt.Errorf("%s exited with status %d on the host%s", command, p.status, protocol.Parenthesize(protocol.CleanTo(lines[len(lines)-1], 200)))
}

// parts are a script's parts by name.
type parts map[string]part

// runScript runs a script on the host with these arguments, and returns its parts.
func runScript(ctx context.Context, root Root, bus Bus, name, script string, args ...string) (parts, error) {
	command := append(Command{"/bin/sh", "-c", scriptHead + script + "\nexit 0", "sh"}, args...)
	if _, err := bus.ask(ctx, question{command: command, answers: []int32{0}, timeout: ScriptTimeout, name: "the script that " + name}); err != nil {
		return nil, err
	}
	output, err := root.read("/" + scriptOutput)
	if err != nil {
		return nil, fmt.Errorf("reading the output of the script that %s: %w", name, err)
	}
	return parseParts(output)
}

func parseParts(output string) (parts, error) {
	found := parts{}
	for frames := strings.Split(output, "\x1e")[1:]; len(frames) > 0; frames = frames[2:] {
		if len(frames) == 1 {
			return nil, errors.New("the output of a script on the host is cut short; check that the host's /run is not full")
		}
		name, text, _ := strings.Cut(frames[0], "\n")
		status, err := strconv.ParseInt(frames[1], 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the output of a script on the host has no exit status for %q", protocol.CleanTo(name, 80))
		}
		found[name] = part{text: text, status: int32(status)}
	}
	return found, nil
}

// change runs commands that change the host, and stops at the first that fails. name finishes "the script that ...".
func change(ctx context.Context, root Root, bus Bus, name, commands string, args ...string) error {
	found, err := runScript(ctx, root, bus, name, "steps() (\nset -e\n"+commands+"\n)\npart steps steps \"$@\"", args...)
	if steps, ran := found["steps"]; err == nil && (!ran || steps.status != 0) {
		return steps.err("the script that " + name)
	}
	return err
}
