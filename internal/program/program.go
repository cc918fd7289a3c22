// Package program is the frame that the agent and the coordinator share: flags
// with their variables and file, logs, signals, the cluster connection and the listener.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/spf13/pflag"
)

// version is set at link time, with -X.
var version string

// Version is the version of this build.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// Program describes a long-running command.
type Program struct {
	Name    string
	Summary string // one sentence, for --help
	// Flags declares the program's own flags; --log-format, --version and --help are added.
	Flags func(*pflag.FlagSet)
	// ConfigFile adds --config, a file with the other flags as its keys.
	ConfigFile bool
	// GCPercent is the default of GOGC.
	GCPercent int
	// Run does the work, logging through slog's default logger, until its
	// context ends on SIGTERM or SIGINT.
	Run func(context.Context) error
}

// Main runs the program and exits: with 0 after a signal, and otherwise with
// one line on standard error and 2 for a bad setting, or 1 for any other error.
func (p Program) Main() {
	if os.Getenv("GOGC") == "" && p.GCPercent > 0 {
		debug.SetGCPercent(p.GCPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(p.execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func (p Program) execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := pflag.NewFlagSet(p.Name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	p.Flags(flags)
	var config string
	if p.ConfigFile {
		flags.StringVar(&config, configFlag, "", "YAML `file` with these flags as keys; a flag or a variable beats it")
	}
	format := textLogs
	flags.Var(&format, "log-format", "`format` of the logs: text or json")
	showVersion := flags.Bool("version", false, "print the version and exit")
	showHelp := flags.BoolP("help", "h", false, "print this help and exit")

	given := settings{flags: flags, origins: map[string]origin{}}
	err := given.applyArguments(args)
	switch {
	case err != nil:
	case *showHelp:
		fmt.Fprintf(stdout, "%s\n\nUsage: %s [flags]\n\n%s\nA setting can also be a variable, such as %s for --log-format. The flag wins.\n",
			p.Summary, p.Name, flags.FlagUsages(), variable("log-format"))
		return 0
	case *showVersion:
		fmt.Fprintln(stdout, p.Name, Version())
		return 0
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	default:
		if err = given.applyVariables(); err == nil && config != "" {
			err = given.applyFile(config)
		}
	}
	if err != nil {
		return p.refuse(stderr, err)
	}

	toJournal, _ := journal.StderrIsJournalStream() // false on an error
	format.install(stderr, toJournal)
	if err := p.Run(ctx); err != nil && ctx.Err() == nil {
		if bad, ok := errors.AsType[SettingError](err); ok {
			return p.refuse(stderr, given.origins[bad.Flag].explain(bad.Err))
		}
		fmt.Fprintf(stderr, "%s: %s\n", p.Name, oneLine(err))
		return 1
	}
	return 0
}

func (p Program) refuse(stderr io.Writer, err error) (exit int) {
	fmt.Fprintf(stderr, "%s: %s (see %[1]s --help)\n", p.Name, oneLine(err))
	return 2
}

// oneLine also escapes control characters, since errors quote their input.
func oneLine(err error) string {
	line := strings.Join(strings.Fields(err.Error()), " ")
	if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(line)
	}
	return line
}
