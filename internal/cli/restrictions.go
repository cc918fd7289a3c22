package cli

// Several people may hold one node, or pause Rota, each for a reason of their own. The annotation lists all the reasons.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// A limitFlag is --for. It is zero for no limit.
type limitFlag time.Duration

func addLimitFlag(cmd *cobra.Command, limit *limitFlag, what string) {
	cmd.Flags().Var(limit, "for", "Lift the "+what+" after this long, such as 4h or 3d")
}

func (l *limitFlag) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (*limitFlag) Type() string { return "duration" }

func (l *limitFlag) Set(typed string) error {
	limit, err := policy.ParseDelay(protocol.Unquote(typed))
	if *l = limitFlag(limit); err != nil || limit < time.Second {
		return errors.New("give a duration with its unit, such as 90m, 4h or 3d, or leave --for out for no limit")
	}
	return nil
}

// restriction gives the hold or the pause that a command asks for, and notes its time limit in the history.
func (m *mutation) restriction(limit limitFlag) protocol.Restriction {
	restriction := protocol.Restriction{Reason: string(m.reason)}
	if limit > 0 {
		stored, _ := m.Policy(m.cmd.Context()) // which is the default, with UTC, if it cannot be read
		restriction.Until = m.now.Add(time.Duration(limit)).Round(time.Second).In(stored.TimeZone)
	}
	if m.Action.Reason = restriction.String(); m.reason == "" {
		m.Action.Reason = strings.TrimSpace(describeRestriction(restriction))
	}
	return restriction
}

// describeRestriction gives the time limit and the reason, to follow a word such as "held".
func describeRestriction(r protocol.Restriction) string {
	if r.Until.IsZero() {
		return protocol.Parenthesize(r.Reason)
	}
	return " until " + phrase.Time(r.Until, r.Until.Location()) + protocol.Parenthesize(r.Reason)
}

// addRestriction gives the list with one more. A reason that is there already takes the new time limit. With no reason given,
// the fallback stands for one. It may be someone else's too, so nothing is added or shortened if the others last as long.
func addRestriction(stored protocol.Restrictions, added protocol.Restriction, fallback string) protocol.Restrictions {
	if added.Reason == "" {
		added.Reason = fallback
		others := slices.DeleteFunc(slices.Clone(stored), func(r protocol.Restriction) bool { return r.Reason == maintenanceHold })
		if end := others.End(); len(others) > 0 && (end.IsZero() || !added.Until.IsZero() && !end.Before(added.Until)) {
			return stored
		}
	}
	if at := stored.Index(added.Reason); at >= 0 {
		return slices.Replace(slices.Clone(stored), at, at+1, added)
	}
	return append(slices.Clip(stored), added)
}

// dropRestriction gives the list without one of its reasons.
func dropRestriction(stored protocol.Restrictions, only reasonFlag) (protocol.Restrictions, error) {
	at := stored.Index(protocol.ParseRestrictions(string(only))[0].Reason)
	if at < 0 {
		return nil, fmt.Errorf("%q is not among the reasons, which are: %s", only, protocol.Clean(stored.String()))
	}
	return slices.Delete(slices.Clone(stored), at, at+1), nil
}
