package notify

// Hosts get one update over hours or days, and each straggler then has a roll of its own. This file announces the first of those rolls, and the last.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

const (
	// An update that names no version is taken for the same one for a day, as its proof is. A version is remembered for longer.
	sameUpdateFor, sameVersionFor = 24 * time.Hour, 30 * 24 * time.Hour
	maxAnnouncements              = 32
)

// rollNotifications gives those for the end of the last roll and the start of the running one, and records them in next.
func rollNotifications(last protocol.Notified, next *protocol.Notified, status protocol.Status, now time.Time) (notifications []Notification) {
	var started time.Time
	if status.Roll != nil {
		started = status.Roll.Started
	}
	switch ended := status.LastRoll; {
	case !last.Roll.IsZero() && !last.Roll.Equal(started):
		notifications = append(notifications, rollFinished(last.Roll, status))
	case !last.Quiet.IsZero() && !last.Quiet.Equal(started) && ended != nil && ended.Started.Equal(last.Quiet):
		if hasNews(ended.Updates, last.Updates, now) || completesAVersion(*ended, status) {
			notifications = append(notifications, rollFinished(last.Quiet, status))
		}
	}
	switch {
	case started.IsZero():
		return notifications
	case last.Roll.Equal(started):
	case !hasNews(status.Roll.Updates, last.Updates, now):
		next.Quiet = started
		return notifications
	default:
		text := fmt.Sprintf("A roll has started. Nodes to reboot: %d. %s", status.Roll.Remaining, status.Summary)
		notifications = append(notifications, Notification{Kind: protocol.NotifyRollStarted, Text: text})
	}
	next.Roll = started
	for _, update := range status.Roll.Updates {
		if !update.Requested && !isAnnounced(update.Release, next.Updates, now) {
			kept := next.Updates[max(0, len(next.Updates)-maxAnnouncements+1):]
			next.Updates = append(slices.Clip(kept), protocol.Announcement{Release: update.Release, At: now.UTC().Truncate(time.Second)})
		}
	}
	return notifications
}

func isAnnounced(release protocol.Release, announced []protocol.Announcement, now time.Time) bool {
	lasts := sameVersionFor
	if release.Version == "" {
		lasts = sameUpdateFor
	}
	return slices.ContainsFunc(announced, func(a protocol.Announcement) bool { return a.Release == release && now.Sub(a.At) < lasts })
}

// hasNews reports whether a roll is for a request, or for an update that has not been announced. One that an older release began lists no updates.
func hasNews(updates []protocol.RollUpdate, announced []protocol.Announcement, now time.Time) bool {
	return len(updates) == 0 || slices.ContainsFunc(updates, func(u protocol.RollUpdate) bool { return u.Requested || !isAnnounced(u.Release, announced, now) })
}

// completesAVersion reports whether a roll has brought a version to the last node that lacked it.
func completesAVersion(roll protocol.Progress, status protocol.Status) bool {
	return slices.ContainsFunc(roll.Updates, func(u protocol.RollUpdate) bool {
		return u.Version != "" && u.Rebooted > 0 && !slices.ContainsFunc(status.Nodes, func(n protocol.NodeStatus) bool { return lacks(n, u.Release) })
	})
}

func lacks(node protocol.NodeStatus, release protocol.Release) bool {
	return node.Reason != protocol.NotManaged && protocol.Release{OS: node.OS, Version: node.Version}.Before(release)
}

// rollFinished says what the roll that started at a time has patched, and what it has left. The status is about another roll if several have ended unseen.
func rollFinished(started time.Time, status protocol.Status) Notification {
	notification, roll := Notification{Kind: protocol.NotifyRollFinished}, status.LastRoll
	var patched, left []string
	switch {
	case roll == nil || !roll.Started.Equal(started):
		notification.Text, roll = "The roll is no longer running.", &protocol.Progress{}
	case roll.Finished == 0:
		notification.Text = "The roll has stopped, and no turn in it ended well."
	default:
		for _, update := range roll.Updates {
			if update.Rebooted > 0 {
				patched = append(patched, fmt.Sprintf("%d %s", update.Rebooted, describeUpdate(update)))
			}
		}
		notification.Text = fmt.Sprintf("The roll has ended, with %s rebooted%s.", phrase.Count(roll.Finished, "node"), protocol.Parenthesize(phrase.FirstFew(patched, maxNodes)))
	}
	for _, node := range status.Nodes {
		behind := slices.ContainsFunc(roll.Updates, func(u protocol.RollUpdate) bool { return lacks(node, u.Release) })
		if !behind && !node.WantsTurn && node.NeedSince.IsZero() {
			continue
		}
		why := string(node.Reason)
		if node.Reason == protocol.UpToDate {
			why = "still on " + string(node.Version)
		}
		left = append(left, node.Name+protocol.Parenthesize(why))
		notification.addNode(node.Name)
	}
	if len(left) > 0 {
		notification.Text += " It has left " + phrase.List(left) + "."
	}
	notification.Text += " " + status.Summary
	return notification
}

func describeUpdate(update protocol.RollUpdate) string {
	switch {
	case update.Version != "":
		return "into " + update.String()
	case update.Requested:
		return "on request"
	}
	return "for updates of " + cmp.Or(update.OS, "their OS")
}
