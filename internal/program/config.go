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

// applyFile sets the flags that neither the command line nor a variable has set.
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
		// A key that lacks its ": " runs on into the value, which may be a secret.
		name := key[:strings.IndexAny(key+":", ":= ")]
		from := origin{place: fmt.Sprintf("%s: line %d: key %.60q", file, entries[key].Line, name)}
		if err := s.applyEntry(key, entries[key], from); err != nil {
			return err
		}
	}
	return nil
}

func (s settings) applyEntry(key string, e entry, from origin) error {
	flag := s.resembling(key)
	switch {
	case flag == nil || flag.Name == configFlag:
		return from.explain(errors.New("no such setting; the keys are the flags' names, without the leading dashes, each with a colon and a space after it"))
	case !strings.EqualFold(key, flag.Name):
		return from.explain(errors.New("no such setting; write " + flag.Name))
	case flag.Changed, e.isEmpty() && !acceptsEmpty(flag):
		return nil
	}
	value, err := e.valueFor(flag)
	if err != nil {
		return from.explain(err)
	}
	if e.Style == 0 && e.LineComment != "" {
		from.remark = `; YAML has cut this value at " #", so if the rest belongs to it, ` + keepAsWritten
	}
	return s.set(flag, value, from)
}

// valueFor refuses a value that YAML has made into something other than what was written.
func (e entry) valueFor(flag *pflag.Flag) (value string, err error) {
	switch tag := e.ShortTag(); {
	case e.tagged:
		return "", errors.New(`YAML takes the "!" at the start of the value for a tag, and drops it; to keep it, ` + keepAsWritten)
	case e.Style&yaml.DoubleQuotedStyle != 0 && strings.ContainsAny(e.Value, "\x00\a\b\v\f"):
		return "", errors.New(`inside double quotes YAML makes a control character of an escape such as \b; ` + keepAsWritten)
	case e.isEmpty():
		return "", nil
	case tag == "!!bool", tag == "!!int" && flag.Value.Type() == "bool":
		return strings.ToLower(e.Value), nil
	case tag != "!!str" && tag != "!!binary" || e.Decode(&value) != nil:
		return "", errors.New("YAML reads this as a list, a mapping, a number or a date; give one value, in quotes")
	}
	return value, nil
}
