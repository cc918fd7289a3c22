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

// SettingError is the error that Run returns to reject the value of a flag. Main then says where the
// value came from: the command line, an environment variable or a line of the config file.
type SettingError struct {
	Flag string
	Err  error
}

func (e SettingError) Error() string { return "--" + e.Flag + ": " + e.Err.Error() }

// settings sets flags from the command line, the environment and the config file, and records
// the source of each value. Every value goes through its flag, so all three are validated alike.
type settings struct {
	flags   *pflag.FlagSet
	sources map[string]source
}

// A source says where a flag's value came from. Its hint, if any, is appended to errors about the value.
type source struct{ place, hint string }

func (s source) wrap(err error) error { return fmt.Errorf("%s: %w%s", s.place, err, s.hint) }

func (s settings) set(flag *pflag.Flag, value string, from source) error {
	s.sources[flag.Name] = from
	if flag.Value.Type() == "bool" {
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "true", "t", "yes", "y", "on", "1":
			value = strconv.FormatBool(true)
		case "false", "f", "no", "n", "off", "0":
			value = strconv.FormatBool(false)
		default:
			return from.wrap(fmt.Errorf("%q is not a boolean; use true or false", value))
		}
	}
	if err := s.flags.Set(flag.Name, value); err != nil {
		return from.wrap(err)
	}
	return nil
}

func (s settings) applyArguments(args []string) error {
	return s.flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		return s.set(flag, value, source{place: "--" + flag.Name})
	})
}

// applyEnv sets, from ROTA_* environment variables, the flags that the command line has not set.
func (s settings) applyEnv() error {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		rest, hasPrefix := strings.CutPrefix(strings.ToUpper(name), envPrefix)
		if !hasPrefix {
			continue
		}
		flag := s.lookupLoosely(rest)
		if flag == nil || flag.Changed || value == "" && !acceptsEmpty(flag) {
			continue
		}
		if canonical := envName(flag.Name); name == canonical {
			if err := s.set(flag, value, source{place: name}); err != nil {
				return err
			}
		} else if os.Getenv(canonical) == "" {
			// This is only a warning, so that an upgrade does not stop a program that used to start with this variable set.
			slog.Warn("Ignoring a variable whose name looks misspelt", "variable", name, "didYouMean", canonical)
		}
	}
	return nil
}

const envPrefix = "ROTA_"

func envName(flag string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// lookupLoosely returns the setting with this name, ignoring letter case and punctuation, or nil if there is none.
func (s settings) lookupLoosely(name string) (found *pflag.Flag) {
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

// isSetting reports whether the environment and the config file may set the flag. They may not set
// --help or --version, because ROTA_VERSION is likely to mean something else, such as an image tag.
func isSetting(flag *pflag.Flag) bool { return flag.Name != "version" && flag.Name != "help" }
