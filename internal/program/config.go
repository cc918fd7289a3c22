package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const configFlag = "config"

// applyFile sets, from the config file, the flags that neither the command line nor the environment has set.
func (s settings) applyFile(path string) error {
	file := fmt.Sprintf("--config %q", path)
	text, err := readText(path)
	var entries map[string]entry
	if err == nil {
		entries, err = parseEntries(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		// If the ": " after a key is missing, YAML takes the value for part of the key.
		// The value may be a secret, so errors quote only the first word.
		name := key[:strings.IndexAny(key+":", ":= ")]
		from := source{place: fmt.Sprintf("%s: line %d: key %.60q", file, entries[key].Line, name)}
		if err := s.applyEntry(key, entries[key], from); err != nil {
			return err
		}
	}
	return nil
}

func (s settings) applyEntry(key string, e entry, from source) error {
	flag := s.lookupLoosely(key)
	switch {
	case flag == nil || flag.Name == configFlag:
		return from.wrap(errors.New("no such setting; use a flag's name without the leading dashes, followed by a colon and a space"))
	case !strings.EqualFold(key, flag.Name):
		return from.wrap(errors.New("no such setting; write " + flag.Name))
	case flag.Changed, e.isEmpty() && !acceptsEmpty(flag):
		return nil
	}
	value, err := e.valueFor(flag)
	if err != nil {
		return from.wrap(err)
	}
	if e.Style == 0 && e.LineComment != "" {
		from.hint = `; YAML has cut this value at " #", which starts a comment; if the rest belongs to the value, ` + blockScalarHint
	}
	return s.set(flag, value, from)
}

// valueFor returns the entry as the text to pass to the flag. It returns an error if YAML
// has changed what the user wrote, for example by reading 010 as a number.
func (e entry) valueFor(flag *pflag.Flag) (value string, err error) {
	switch tag := e.ShortTag(); {
	case e.tagged:
		return "", errors.New(`YAML takes the "!" at the start of the value for a tag, and drops it; to keep it, ` + blockScalarHint)
	case e.Style&yaml.DoubleQuotedStyle != 0 && strings.ContainsAny(e.Value, "\x00\a\b\v\f"):
		return "", errors.New(`inside double quotes, YAML turns an escape such as \b into a control character; to keep it, ` + blockScalarHint)
	case e.isEmpty():
		return "", nil
	case tag == "!!bool", tag == "!!int" && flag.Value.Type() == "bool":
		return strings.ToLower(e.Value), nil
	case tag != "!!str" && tag != "!!binary" || e.Decode(&value) != nil:
		return "", errors.New("YAML reads this as a list, a mapping, a number or a date; give one value, in quotes")
	}
	return value, nil
}
