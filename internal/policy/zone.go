package policy

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The container image has no time zone files.
)

var (
	// zonePattern matches IANA names. It excludes names such as "localtime", which only some machines have.
	zonePattern = regexp.MustCompile(`^[A-Z][\w+-]*(?:/[A-Z][\w+-]*)*$`)
	zoneWord    = regexp.MustCompile(`[a-z]+`)
)

func parseZone(text string) (*time.Location, error) {
	text = strings.ReplaceAll(text, " ", "_")
	switch strings.ToUpper(text) {
	case "LOCAL":
		return nil, errors.New("would differ from one machine to the next: name the zone")
	case "EST", "MST":
		return nil, errors.New("never changes to daylight-saving time: name a city, such as America/New_York")
	case "UTC", "Z":
		return time.UTC, nil
	}
	capitalized := zoneWord.ReplaceAllStringFunc(strings.ToLower(text), func(word string) string {
		if word == "us" || word == "utc" || word == "gmt" {
			return strings.ToUpper(word)
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, name := range []string{text, capitalized, strings.ToUpper(text)} {
		if !zonePattern.MatchString(name) {
			continue
		}
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, errors.New("is not a zone of the IANA database, whose names are Area/City")
}
