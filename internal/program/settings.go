package program

import (
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
)

// SettingError is how Run refuses the value of a flag. The message then names the
// place that the value came from, which may be a variable or a line of the file.
type SettingError struct {
	Flag string
	Err  error
}

func (e SettingError) Error() string { return "--" + e.Flag + ": " + e.Err.Error() }

// settings passes each argument, variable and key through its flag, so that all are checked alike.
type settings struct {
	flags   *pflag.FlagSet
	origins map[string]origin
}

// An origin is the place that gave a flag its value, with a remark for any error about it.
type origin struct{ place, remark string }

func (o origin) explain(err error) error { return fmt.Errorf("%s: %w%s", o.place, err, o.remark) }

func (s settings) set(flag *pflag.Flag, value string, from origin) error {
	s.origins[flag.Name] = from
	if flag.Value.Type() == "bool" {
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "true", "t", "yes", "y", "on", "1":
			value = strconv.FormatBool(true)
		case "false", "f", "no", "n", "off", "0":
			value = strconv.FormatBool(false)
		default:
			return from.explain(fmt.Errorf("%q is neither on nor off; use true or false", value))
		}
	}
	if err := s.flags.Set(flag.Name, value); err != nil {
		return from.explain(err)
	}
	return nil
}

func (s settings) applyArguments(args []string) error {
	return s.flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		return s.set(flag, value, origin{place: "--" + flag.Name})
	})
}

// applyVariables sets the flags that the command line has not set.
func (s settings) applyVariables() error {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(strings.ToUpper(name), variablePrefix)
		if !ours {
			continue
		}
		flag := s.resembling(rest)
		if flag == nil || flag.Changed || value == "" && !acceptsEmpty(flag) {
			continue
		}
		if right := variable(flag.Name); name == right {
			if err := s.set(flag, value, origin{place: name}); err != nil {
				return err
			}
		} else if os.Getenv(right) == "" {
			// This is no error, since a program that has always started with such a variable must go on starting.
			slog.Warn("Ignoring a variable whose name looks misspelt", "variable", name, "didYouMean", right)
		}
	}
	return nil
}

const variablePrefix = "ROTA_"

func variable(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// resembling finds the setting whose name differs from this one at most in letter case and punctuation.
func (s settings) resembling(name string) (found *pflag.Flag) {
	letters := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, unicode.IsPunct), "")
	}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		if isSetting(flag) && strings.EqualFold(letters(flag.Name), letters(name)) {
			found = flag
		}
	})
	return found
}

// isSetting is false for the flags that only the command line may give.
// ROTA_VERSION is a likely name for something else, such as an image tag.
func isSetting(flag *pflag.Flag) bool { return flag.Name != "version" && flag.Name != "help" }
