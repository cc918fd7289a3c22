package protocol

// Several people may hold one node, or pause Rota, each for a reason of their own and each for a limited time or not.
// The time is part of the value, so that it cannot outlive its reason, even if an older plugin edits that.

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const reasonSeparator = "; also: "

var timeLimit = regexp.MustCompile(`(?i)^(.*?)\s*\[until ([^\]]+)\]$`)

// Restriction is one person's part in a hold or a pause.
type Restriction struct {
	Reason string
	// Until is zero if it lasts until someone lifts it.
	Until time.Time
}

func (r Restriction) String() string {
	if r.Until.IsZero() {
		return r.Reason
	}
	return strings.TrimSpace(r.Reason + " [until " + r.Until.Format(time.RFC3339) + "]")
}

// Restrictions are the value of rota/hold or rota/paused.
type Restrictions []Restriction

// ParseRestrictions reads such a value. A time that cannot be read stays part of the reason, so that its restriction never ends by itself.
func ParseRestrictions(value string) (restrictions Restrictions) {
	for text := range strings.SplitSeq(value, reasonSeparator) {
		restriction := Restriction{Reason: text}
		if parts := timeLimit.FindStringSubmatch(text); parts != nil {
			if until, err := time.Parse(time.RFC3339, parts[2]); err == nil && annotationLimits.checkTime(until) == nil && !until.IsZero() {
				restriction = Restriction{parts[1], until}
			}
		}
		restrictions = append(restrictions, restriction)
	}
	return restrictions
}

// String gives the value, which is empty if there is no restriction.
func (rs Restrictions) String() string {
	texts := make([]string, len(rs))
	for i, r := range rs {
		texts[i] = r.String()
	}
	if value := strings.Join(texts, reasonSeparator); len(rs) == 0 || value != "" && !MeansUnset(value) {
		return value
	}
	return "true"
}

// Index finds a reason, whatever its time limit.
func (rs Restrictions) Index(reason string) int {
	return slices.IndexFunc(rs, func(r Restriction) bool { return r.Reason == reason })
}

// End is when the last of them ends. It is zero if one has no time limit.
func (rs Restrictions) End() (end time.Time) {
	for _, r := range rs {
		if r.Until.IsZero() {
			return time.Time{}
		} else if r.Until.After(end) {
			end = r.Until
		}
	}
	return end
}

// InForce leaves out those whose time has come.
func (rs Restrictions) InForce(reached func(time.Time) bool) Restrictions {
	return slices.DeleteFunc(slices.Clone(rs), func(r Restriction) bool { return !r.Until.IsZero() && reached(r.Until) })
}

// Describe gives them for a message, with their times in a zone.
func (rs Restrictions) Describe(zone *time.Location) string {
	rs = slices.Clone(rs)
	for i := range rs {
		rs[i].Until = rs[i].Until.In(zone)
	}
	return Clean(rs.String())
}
