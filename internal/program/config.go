package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const configFlag = "config"

// isSetting is false for the flags that only the command line may give.
// ROTA_VERSION is a likely name for something else, such as an image tag.
func isSetting(flag *pflag.Flag) bool { return flag.Name != "version" && flag.Name != "help" }

// applyVariables passes each variable through its flag, so both are checked alike.
func applyVariables(flags *pflag.FlagSet) error {
	variables := viper.New()
	var firstErr error
	flags.VisitAll(func(flag *pflag.Flag) {
		if firstErr != nil || flag.Changed || !isSetting(flag) {
			return
		}
		variables.MustBindEnv(flag.Name, variable(flag.Name))
		if !variables.IsSet(flag.Name) {
			return
		}
		if err := flags.Set(flag.Name, variables.GetString(flag.Name)); err != nil {
			firstErr = fmt.Errorf("%s: %w", variable(flag.Name), err)
		}
	})
	return firstErr
}

func variable(flag string) string {
	return "ROTA_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyFile sets the flags that neither the command line nor a variable has set.
func applyFile(flags *pflag.FlagSet, path string) error {
	file := viper.New()
	file.SetConfigFile(path)
	file.SetConfigType("yaml")
	if err := file.ReadInConfig(); err != nil {
		return fmt.Errorf("--config %q: %w", path, err)
	}
	settings := file.AllSettings()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := applyKey(flags, key, settings[key]); err != nil {
			return fmt.Errorf("--config %q: key %q: %w", path, key, err)
		}
	}
	return nil
}

func applyKey(flags *pflag.FlagSet, key string, value any) error {
	flag := flags.Lookup(key)
	if flag == nil || !isSetting(flag) || key == configFlag {
		return errors.New("no such setting; the keys are the flags' names, without the leading dashes")
	}
	if flag.Changed {
		return nil
	}
	switch value.(type) {
	case string, bool:
		return flags.Set(key, fmt.Sprint(value))
	default: // a number too, since YAML has lost how it was spelled: 010 is 8
		return errors.New("give one value, in quotes")
	}
}
