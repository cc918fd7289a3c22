package policy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parseURL validates the URL of Prometheus. Its errors never quote the text, which may hold a password or a token.
func parseURL(text string) (string, error) {
	text = dropQuotes(text)
	// Checking URL.User would miss a password with a slash in it, which parses as a port and a path.
	if strings.Contains(text, "@") {
		return "", errors.New("holds credentials; remove them, and put a token in the Secret rota-prometheus")
	}
	if strings.ContainsAny(text, "?#") {
		return "", errors.New(`must not contain "?" or "#"; a token belongs in the Secret rota-prometheus`)
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", errors.New("is not an http:// or https:// URL")
	}
	return u.String(), nil
}

// These match two common mistakes in an alert pattern: "A, B" or "A | B" for "A|B", and a stray "|".
// Both are valid regular expressions, and could silently leave the gate open.
var (
	commaList        = regexp.MustCompile(`,\s*\pL|\s\||\|\s`)
	emptyAlternative = regexp.MustCompile(`^\||\|\||\|$`)
)

// These match what people write in place of a pattern, and what could never match the name of an alert.
var (
	labelMatcher = regexp.MustCompile(`^\{?\s*\w+\s*(=|!=|!~)`)
	slashed      = regexp.MustCompile(`^/.*/[a-z]*$`)
	// namesInARow is what YAML makes of names on lines of their own. A name with spaces in it, such as "Node Down", has no capital inside a word.
	namesInARow = regexp.MustCompile(`\p{Ll}\p{Lu}\w*\$? +\^?\p{Lu}|\w\$? +\^?\p{Lu}\w*\p{Ll}\p{Lu}`)
	lineBreak   = regexp.MustCompile(`\s*\|?\s*\n\s*\|?\s*`)
)

func parseAlertPattern(text string) (*regexp.Regexp, error) {
	text = lineBreak.ReplaceAllString(text, "|")
	pattern, err := regexp.Compile(text)
	switch {
	case labelMatcher.MatchString(text):
		return nil, errors.New(`looks like a label matcher, but only the names of alerts are matched; to go by a label, put ALERTS{alertstate="firing",LABEL="VALUE"} in queries`)
	case slashed.MatchString(text):
		return nil, errors.New("is between slashes, which would be taken as part of the name; remove them")
	case err != nil:
		return nil, fmt.Errorf("is not a regular expression (%s)", oneLine(strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	case commaList.MatchString(text) || namesInARow.MatchString(text):
		return nil, errors.New(`is a regular expression, so join names with "|" and no spaces`)
	case emptyAlternative.MatchString(text):
		return nil, errors.New(`has nothing on one side of a "|", which would match every alert`)
	}
	return pattern, nil
}

// parseQuery drops the quotes around a query. It keeps those inside, which are part of the PromQL.
func parseQuery(text string) (string, error) { return dropOuterQuotes(text), nil }

// dropOuterQuotes drops each pair of quotes that is around the whole text.
func dropOuterQuotes(text string) string {
	for {
		whole := text
		for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
			rest, opens := strings.CutPrefix(text, pair[0])
			if inner, closes := strings.CutSuffix(rest, pair[1]); opens && closes {
				text = strings.TrimSpace(inner)
			}
		}
		if text == whole {
			return text
		}
	}
}

// checkPrometheus refuses alerts or queries without a URL, because such a gate would never be evaluated.
func checkPrometheus(r reader[Policy]) error {
	dependent := r.target.Settings.Gates.Prometheus.keyThatNeedsURL()
	if dependent == "" || r.failed[keyURL] {
		return nil
	}
	return r.keyError(keyURL, r.lines[dependent], "is not set, and "+dependent+" needs it")
}

// keyThatNeedsURL names a key that is set although the gate has no URL. It is empty if there is none.
func (p Prometheus) keyThatNeedsURL() string {
	switch {
	case p.URL != "":
		return ""
	case p.Alerts != nil:
		return keyAlerts
	case p.IgnoreAlerts != nil:
		return keyIgnoreAlerts
	case len(p.Queries) > 0:
		return keyQueries
	}
	return ""
}

func parseHook(text string) (string, error) {
	// The API server lower-cases an annotation's key before it checks it.
	lower := strings.ToLower(text)
	if len(validation.IsQualifiedName(lower)) > 0 {
		return "", errors.New("is not an annotation key: an optional domain and slash, then up to 63 letters, digits and . _ -")
	}
	if strings.HasPrefix(lower, "rota/") {
		return "", errors.New("starts with rota/, which is reserved for Rota's own keys")
	}
	return text, nil
}
