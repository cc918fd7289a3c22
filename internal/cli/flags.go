package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/protocol"
)

// A formatFlag is --output. It refuses a format that its command does not have.
type formatFlag struct {
	chosen *render.Format
	known  []string
}

func addFormatFlag(cmd *cobra.Command, chosen *render.Format, known ...render.Format) {
	flag := formatFlag{chosen: chosen}
	for _, name := range known {
		flag.known = append(flag.known, string(name))
	}
	cmd.Flags().VarP(flag, "output", "o", "The output format: one of "+strings.Join(flag.known, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(flag.known, cobra.ShellCompDirectiveNoFileComp))
}

func (f formatFlag) String() string { return string(*f.chosen) }

func (formatFlag) Type() string { return "format" }

func (f formatFlag) Set(typed string) error {
	name := strings.ToLower(typed)
	if name != "" && !slices.Contains(f.known, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.known, ", "))
	}
	*f.chosen = render.Format(name)
	return nil
}

// A dryRunFlag is --dry-run. Like kubectl's, it also takes true and false.
type dryRunFlag client.DryRun

func (d *dryRunFlag) String() string { return string(*d) }

func (*dryRunFlag) Type() string { return "string" }

func (d *dryRunFlag) Set(typed string) error {
	switch value := client.DryRun(strings.ToLower(typed)); value {
	case client.DryRunNone, client.DryRunClient, client.DryRunServer:
		*d = dryRunFlag(value)
	case "true":
		*d = dryRunFlag(client.DryRunClient)
	case "false":
		*d = dryRunFlag(client.DryRunNone)
	default:
		return errors.New("use none, client or server")
	}
	return nil
}

// A reasonFlag is --reason. It becomes the value of an annotation such as rota/hold.
type reasonFlag string

func (r *reasonFlag) String() string { return string(*r) }

func (*reasonFlag) Type() string { return "string" }

func (r *reasonFlag) Set(typed string) error {
	if length := utf8.RuneCountInString(typed); length > protocol.MaxText {
		return fmt.Errorf("it has %d characters; shorten it to %d", length, protocol.MaxText)
	}
	if *r = reasonFlag(render.Plain(typed)); protocol.MeansUnset(string(*r)) {
		return errors.New("the values false, no, off and 0 mean \"not set\"; give the reason in a few words")
	}
	return nil
}

// replaces reports whether the annotation must be written. If no reason was given, an earlier one is kept.
func (r reasonFlag) replaces(earlier protocol.UserAnnotation) bool {
	return !earlier.Set || r != "" && string(r) != earlier.Text
}

func (r reasonFlag) or(fallback string) string { return cmp.Or(string(r), fallback) }

func checkTimeout(timeout time.Duration) error {
	if timeout < 0 {
		return errors.New("--timeout is negative; give a duration such as 2h, or 0 for no limit")
	}
	return nil
}

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) add(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&w.wait, "wait", false, usage)
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "How long --wait waits, such as 2h; 0 is no limit")
}

func (w *waitFlags) check() error {
	if w.timeout > 0 && !w.wait {
		return errors.New("--timeout needs --wait; a request itself never expires")
	}
	return checkTimeout(w.timeout)
}

// parseTime reads the value of a flag. A time that names no zone is in the given one.
func parseTime(flag, typed string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{
		time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00",
		time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly,
	} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(protocol.Unquote(typed)), zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf(`%s %q is not a time; write it as 2027-12-24T22:00:00Z, or as "2027-12-24 22:00" in the policy's zone`, flag, typed)
}
