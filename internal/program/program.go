// Package program holds the start-up code that the agent and the coordinator share: flags, environment
// variables and the config file, logging, signals, the cluster connection and the HTTP server.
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

// Version returns the version of this build.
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

// Main runs the program and exits. The exit code is 0 on success or after a signal, 2 for a bad
// setting, and 1 for any other error. An error is printed as one line on standard error.
func (p Program) Main() {
	if os.Getenv("GOGC") == "" && p.GCPercent > 0 {
		debug.SetGCPercent(p.GCPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop) // restores the default handling, so that a second signal kills the process
	os.Exit(p.execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func (p Program) execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := pflag.NewFlagSet(p.Name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	p.Flags(flags)
	var config string
	if p.ConfigFile {
		flags.StringVar(&config, configFlag, "", "YAML `file` with these flags as keys; flags and environment variables override it")
	}
	format := textLogs
	flags.Var(&format, "log-format", "`format` of the logs: text or json")
	showVersion := flags.Bool("version", false, "print the version and exit")
	showHelp := flags.BoolP("help", "h", false, "print this help and exit")

	given := settings{flags: flags, sources: map[string]source{}}
	err := given.applyArguments(args)
	switch {
	case err != nil:
	case *showHelp:
		fmt.Fprintf(stdout, "%s\n\nUsage: %s [flags]\n\n%s\nEach setting can also be an environment variable, such as %s for --log-format. A flag overrides its variable.\n",
			p.Summary, p.Name, flags.FlagUsages(), envName("log-format"))
		return 0
	case *showVersion:
		fmt.Fprintln(stdout, p.Name, Version())
		return 0
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	default:
		if err = given.applyEnv(); err == nil && config != "" {
			err = given.applyFile(config)
		}
	}
	if err != nil {
		return p.usageError(stderr, err)
	}

	toJournal, _ := journal.StderrIsJournalStream() // on an error, log as to a terminal
	format.install(stderr, toJournal)
	if err := p.Run(ctx); err != nil && ctx.Err() == nil {
		if bad, ok := errors.AsType[SettingError](err); ok {
			return p.usageError(stderr, given.sources[bad.Flag].wrap(bad.Err))
		}
		fmt.Fprintf(stderr, "%s: %s\n", p.Name, oneLine(err))
		return 1
	}
	return 0
}

// usageError prints an error in the settings, and returns the exit code for it.
func (p Program) usageError(stderr io.Writer, err error) (exit int) {
	fmt.Fprintf(stderr, "%s: %s (see %[1]s --help)\n", p.Name, oneLine(err))
	return 2
}

// oneLine formats an error as a single line. It escapes control characters, because errors quote user input.
func oneLine(err error) string {
	line := strings.Join(strings.Fields(err.Error()), " ")
	if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(line)
	}
	return line
}
