package program

import "github.com/spf13/pflag"

// OptionalStringVar declares a string flag that an empty value switches off, and says so in its help.
// For any other flag, an empty environment variable or config key leaves the default in place,
// because templates often produce empty values by accident.
func OptionalStringVar(flags *pflag.FlagSet, target *string, name, defaultValue, usage string) {
	*target = defaultValue
	flags.Var((*optionalString)(target), name, usage+"; empty for none")
}

// optionalString is the pflag.Value of a flag that OptionalStringVar declared.
type optionalString string

func (s *optionalString) String() string { return string(*s) }

func (*optionalString) Type() string { return "string" }

func (s *optionalString) Set(value string) error {
	*s = optionalString(value)
	return nil
}

// acceptsEmpty reports whether an empty variable or config key overrides the flag's default.
func acceptsEmpty(flag *pflag.Flag) bool {
	_, ok := flag.Value.(*optionalString)
	return ok
}
