package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	windowsShown = 5
	// maxPolicyBytes is all that a ConfigMap can hold.
	maxPolicyBytes = 1 << 20
)

func newCheckConfigCommand() *cobra.Command {
	var output format
	var at string
	cmd := &cobra.Command{
		Use:   "check-config FILE",
		Short: "Check a policy file, and show what it means",
		Long: `Check a policy file, and show what it means. It needs no cluster.

It prints the effective policy, in canonical form with the defaults filled in,
and the next windows; or it exits 1 and says what is wrong. FILE is what goes
in config.yaml of the ConfigMap rota-config, and - is standard input.`,
		Example: `  kubectl rota check-config config.yaml
  kubectl rota check-config config.yaml --at 2027-12-24T12:00:00Z -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one policy file, as in: kubectl rota check-config config.yaml")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			effective, err := readPolicy(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			now := time.Now()
			if cmd.Flags().Changed("at") {
				if now, err = parseMoment(at, effective.TimeZone); err != nil {
					return err
				}
			}
			document := documentConfig(effective, now)
			if output.forPrograms() {
				return output.encode(cmd.OutOrStdout(), document)
			}
			return printConfig(cmd.OutOrStdout(), document, now)
		},
	}
	addFormatFlag(cmd, &output, formatJSON, formatYAML)
	cmd.Flags().StringVar(&at, "at", "", "The time that stands for now: RFC 3339, or a date and time in the policy's zone")
	_ = cmd.RegisterFlagCompletionFunc("at", cobra.NoFileCompletions) // the flag exists
	return cmd
}

func readPolicy(path string, in io.Reader) (policy.Policy, error) {
	name := "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return policy.Policy{}, fmt.Errorf("reading the policy: %w", err)
		}
		defer file.Close()
		name, in = path, file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxPolicyBytes+1))
	if err != nil {
		return policy.Policy{}, fmt.Errorf("reading the policy: %w", err)
	}
	if len(data) > maxPolicyBytes {
		return policy.Policy{}, fmt.Errorf("%s is over 1 MiB, which no ConfigMap can hold; is it the right file?", name)
	}
	parsed, err := policy.Parse(data)
	if err != nil {
		return policy.Policy{}, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}

func parseMoment(typed string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{
		time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00",
		time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly,
	} {
		if t, err := time.ParseInLocation(layout, protocol.Unquote(typed), zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf(`--at %q is not a time; write it as 2027-12-24T22:00:00Z, or as "2027-12-24 22:00" in the policy's zone`, typed)
}

type configDocument struct {
	Policy      policy.Policy `json:"policy"`
	NextWindows []window      `json:"nextWindows"`
	// Groups are those with windows of their own.
	Groups []groupWindows `json:"groups,omitempty"`
}

type groupWindows struct {
	Name        string   `json:"name"`
	NextWindows []window `json:"nextWindows"`
}

type window struct {
	Start time.Time `json:"start"`
	// End is absent from one that never closes.
	End time.Time `json:"end,omitzero"`
}

func documentConfig(p policy.Policy, now time.Time) configDocument {
	document := configDocument{Policy: p, NextWindows: nextWindows(p.Schedule(nil), now, p.TimeZone)}
	for _, group := range p.Groups {
		if len(group.Windows) > 0 {
			document.Groups = append(document.Groups, groupWindows{group.Name, nextWindows(p.Schedule(&group), now, p.TimeZone)})
		}
	}
	return document
}

// nextWindows is empty for a schedule that is always open, or never.
func nextWindows(schedule policy.Schedule, now time.Time, zone *time.Location) []window {
	windows := []window{}
	for from := now; len(windows) < windowsShown; {
		span, ok := schedule.Next(from)
		if !ok || span.Start.IsZero() && span.End.IsZero() {
			break
		}
		if span.Start.IsZero() {
			span.Start = now.Truncate(time.Second)
		}
		windows = append(windows, window{span.Start.In(zone), span.End.In(zone)})
		if from = span.End; from.IsZero() {
			break
		}
	}
	return windows
}

// printConfig gives the windows as comments, so that its output is itself a policy.
func printConfig(w io.Writer, document configDocument, now time.Time) error {
	p := document.Policy
	if err := formatYAML.encode(w, p); err != nil {
		return err
	}
	printWindows(w, "Next windows", document.NextWindows, p.Schedule(nil), now)
	for _, group := range p.Groups {
		if schedule := p.Schedule(&group); len(group.Windows) > 0 {
			printWindows(w, "Next windows of group "+group.Name, nextWindows(schedule, now, p.TimeZone), schedule, now)
		}
	}
	return nil
}

func printWindows(w io.Writer, heading string, windows []window, schedule policy.Schedule, now time.Time) {
	fmt.Fprintln(w)
	say(w, "# %s:", heading)
	if _, opens := schedule.Next(now); !opens {
		fmt.Fprintln(w, "#   none in the next ten years, so only an urgent node gets a turn")
	} else if len(windows) == 0 {
		fmt.Fprintln(w, "#   always open")
	}
	for _, window := range windows {
		line := moment(window.Start, window.Start.Location()) + " onwards"
		if !window.End.IsZero() {
			line = moment(window.Start, window.Start.Location()) + " to " + moment(window.End, window.End.Location())
		}
		if !window.Start.After(now) {
			line += " (open now)"
		}
		fmt.Fprintln(w, "#   "+line)
	}
}
