// Package updater holds a host's sources of updates, such as update-engine, ostree, apt and
// the sentinel file. Each turns what was read from the host into a protocol.Source, with no
// I/O and no clock.
package updater

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// Source is one way in which updates reach a host. A host may have several.
type Source interface {
	Name() protocol.SourceName
	// Describe says what the source knows now.
	Describe(Context) Answer
}

// Context is what a source is told besides its own readings.
type Context struct {
	Now time.Time
	// Last is what the source last reported, in any boot. ThisBoot is the same
	// if that was in this boot. Each is zero if there is no such report.
	Last, ThisBoot protocol.Source
	// Earlier are the answers of the sources that come before this one.
	Earlier []protocol.Source
}

// Answer is what one source knows. A source sets Checked to the exact time and leaves Since unset;
// Describe then adjusts both for the report.
type Answer struct {
	protocol.Source
	// Checks means that the source looks for updates regularly, so that a long time without a
	// successful check is a failure.
	Checks bool
	// Fault is why the source cannot be read, or why the host must not reboot.
	Fault *protocol.Fault
	// Wake is when time alone may change the answer. Zero means never.
	Wake time.Time
	Controls
}

// Controls are the ways in which a source updates and reboots the host by itself.
type Controls struct {
	// Hold are units that do nothing but reboot, so Rota masks them. Fetchers are those that it masks on a frozen host.
	Hold, Fetchers []protocol.Unit
	// HoldBootc means that bootc's job needs Rota's drop-in.
	HoldBootc bool
	// Rebooters are those that Rota cannot hold without stopping the host's updates.
	Rebooters []Rebooter
}

// Rebooter is a program that is set to reboot the host.
type Rebooter struct {
	Name string
	// Remedy is a clause that says how to keep it from rebooting, and leave its updates on.
	Remedy string
}

// repeat gives the last report's account of the next boot again, for a source that cannot be read now.
func (a *Answer) repeat(last protocol.Source) {
	a.Need, a.Staged, a.Target, a.Problem = last.Need, last.Staged, last.Target, last.Problem
}

// Summary is what all of a host's sources know together.
type Summary struct {
	Sources []protocol.Source
	// Need, Staged and Fault each come from the first source that has one.
	Need   protocol.Need
	Staged protocol.Version
	Fault  *protocol.Fault
	Wakes  []time.Time
	Controls
}

// Describe asks each source in turn. last is the host's last report, of this boot or an earlier one.
func Describe(sources []Source, last protocol.Report, boot protocol.BootID, now time.Time) Summary {
	summary := Summary{Sources: []protocol.Source{}}
	for _, source := range sources {
		c := Context{Now: now, Last: Find(last, source.Name()), Earlier: summary.Sources}
		if last.BootID == boot {
			c.ThisBoot = c.Last
		}
		answer := source.Describe(c)
		answer.Name = source.Name()
		if len(answer.Fetchers) > 0 {
			answer.Can = append(answer.Can, protocol.CanFreeze)
		}
		answer.Since = checksExpectedSince(answer, c)

		summary.Sources = append(summary.Sources, answer.Source)
		summary.Need, summary.Fault = cmp.Or(summary.Need, answer.Need), cmp.Or(summary.Fault, answer.Fault)
		if answer.Staged {
			summary.Staged = cmp.Or(summary.Staged, answer.Target)
		}
		summary.Controls = Controls{
			Hold: append(summary.Hold, answer.Hold...), Fetchers: append(summary.Fetchers, answer.Fetchers...),
			HoldBootc: summary.HoldBootc || answer.HoldBootc, Rebooters: append(summary.Rebooters, answer.Rebooters...),
		}
		if !answer.Wake.IsZero() {
			summary.Wakes = append(summary.Wakes, answer.Wake)
		}
	}
	throttleCheckTimes(summary.Sources, last, now)
	return summary
}

// Find returns a report's entry for a source, or the zero value. Agents of older releases report no
// Sources, so for their reports it builds the entry from the other fields. That way an upgrade of
// the agent does not forget a staged version.
func Find(report protocol.Report, name protocol.SourceName) protocol.Source {
	if found := report.Source(func(s protocol.Source) bool { return s.Name == name }); found != nil {
		return *found
	}
	switch {
	case report.Sources != nil:
	case name == checkName && report.Need == protocol.NeedCheck:
		return protocol.Source{Name: name, Need: report.Need}
	case name == EngineName && report.Need == protocol.NeedUpdate:
		return protocol.Source{Name: name, Need: report.Need, Staged: true, Target: report.Staged}
	case name == EngineName && report.Staged != "":
		return protocol.Source{Name: name, Staged: true, Target: report.Staged}
	}
	return protocol.Source{}
}

// checksExpectedSince returns the time from which a source has been expected to check for updates.
// It is zero while the source is off or has an update waiting for a reboot, and restarts
// afterwards. Otherwise a node that waited a week for its window would count as failing as soon as
// it was updated.
func checksExpectedSince(answer Answer, c Context) time.Time {
	switch {
	case !answer.Checks || answer.Off != "" || answer.Need == protocol.NeedUpdate:
		return time.Time{}
	case c.Last.Since.IsZero() || c.Last.Since.After(c.Now):
		return c.Now.Truncate(time.Second)
	}
	return c.Last.Since
}

// throttleCheckTimes keeps routine checks from causing Node writes. It resets each source's Checked
// to the time last reported, unless a source's state has changed or the newest time has advanced by
// more than CheckResolution. All sources then advance together, so several cost no more writes than
// one.
func throttleCheckTimes(sources []protocol.Source, last protocol.Report, now time.Time) {
	var newest, newestReported time.Time
	var changed bool
	reported := make([]time.Time, len(sources))
	for i := range sources {
		source, before := &sources[i], Find(last, sources[i].Name)
		if !before.Checked.After(now) { // a time in the future is from a clock that was wrong
			reported[i] = before.Checked
		}
		if source.Checked.After(now) {
			source.Checked = now
		}
		source.Checked = later(source.Checked.Truncate(time.Second), reported[i])
		newest, newestReported = later(newest, source.Checked), later(newestReported, reported[i])
		changed = changed || source.CheckFailed != before.CheckFailed || source.Need != before.Need || source.Checked.IsZero() != reported[i].IsZero()
	}
	if !changed && newest.Sub(newestReported) <= protocol.CheckResolution {
		for i := range sources {
			sources[i].Checked = reported[i]
		}
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
