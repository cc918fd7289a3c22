package policy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parseURL never repeats the text, which may hold a password or a token.
func parseURL(text string) (string, error) {
	text = dropQuotes(text)
	// Not URL.User: a password with a slash in it parses as a port and a path.
	if strings.Contains(text, "@") {
		return "", errors.New("holds credentials, which belong in a Secret")
	}
	if strings.ContainsAny(text, "?#") {
		return "", errors.New(`must end before any "?" or "#"; credentials belong in a Secret`)
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", errors.New("is not an http:// or https:// URL")
	}
	return u.String(), nil
}

// Both slips compile, and would leave the gate open without a word.
var (
	commaList        = regexp.MustCompile(`,\s*\pL|\s\||\|\s`)
	emptyAlternative = regexp.MustCompile(`^\||\|\||\|$`)
)

func parseAlertPattern(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("is not a regular expression (%s)", plain(strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	case commaList.MatchString(text):
		return nil, errors.New(`is a regular expression, so join names with "|" and no spaces`)
	case emptyAlternative.MatchString(text):
		return nil, errors.New(`has nothing on one side of a "|", which would match every alert`)
	}
	return pattern, nil
}

// parseQuery drops only the quotes around a query: those within are PromQL's.
func parseQuery(text string) (string, error) {
	for {
		whole := text
		for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
			rest, opens := strings.CutPrefix(text, pair[0])
			if inner, closes := strings.CutSuffix(rest, pair[1]); opens && closes {
				text = strings.TrimSpace(inner)
			}
		}
		if text == whole {
			return text, nil
		}
	}
}

// checkPrometheus refuses a gate that looks set but would never be asked.
func checkPrometheus(r reader[Policy]) error {
	gate := r.target.Gates.Prometheus
	var needy string
	switch {
	case gate.URL != "":
		return nil
	case gate.Alerts != nil:
		needy = keyAlerts
	case gate.IgnoreAlerts != nil:
		needy = keyIgnoreAlerts
	case len(gate.Queries) > 0:
		needy = keyQueries
	default:
		return nil
	}
	return r.refuse(keyURL, r.lines[needy], "is not set, and "+needy+" needs it")
}

func parseHook(text string) (string, error) {
	// The API server lower-cases an annotation's key before it checks it.
	lower := strings.ToLower(text)
	if len(validation.IsQualifiedName(lower)) > 0 {
		return "", errors.New("is not an annotation key: an optional domain and slash, then up to 63 letters, digits and . _ -")
	}
	if strings.HasPrefix(lower, "rota/") {
		return "", errors.New("starts with rota/, which is kept for Rota's own keys")
	}
	return text, nil
}
