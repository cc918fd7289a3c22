package notify

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"github.com/rota/rota/internal/protocol"
)

// teamsCard is the body that a Teams workflow posts to its channel. The verb takes a JSON string.
const teamsCard = `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","content":{` +
	`"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","type":"AdaptiveCard","version":"1.2",` +
	`"body":[{"type":"TextBlock","wrap":true,"text":%s}]}}]}`

// isTeamsWorkflow tells a workflow's URL from that of an Office 365 connector, which is the only
// kind that shoutrrr knows. It goes by the path, because Microsoft has moved workflows between hosts.
func isTeamsWorkflow(address *url.URL) bool {
	return (address.Scheme == "teams" || address.Scheme == "teams+https") && strings.Contains(address.Path, "/workflows/")
}

func encodeTeamsCard(notification Notification) ([]byte, error) {
	text, err := json.Marshal(notification.Text)
	return fmt.Appendf(nil, teamsCard, text), err
}

// wants reports whether a target gets this kind of notification. A paging service opens an incident
// for each message, so it is not told of a roll that merely starts or ends, unless its kinds say so.
func (t *target) wants(kind protocol.NotificationKind) bool {
	if len(t.kinds) > 0 {
		return kind == protocol.NotifyTest || slices.Contains(t.kinds, kind)
	}
	scheme, _, _ := strings.Cut(strings.ToLower(t.address), ":")
	pages := scheme == "pagerduty" || scheme == "opsgenie"
	return !pages || kind != protocol.NotifyRollStarted && kind != protocol.NotifyRollFinished
}

// mailSubject gives mail a subject, unless the URL has one. The subject holds no text from nodes or
// pods, because shoutrrr writes it into the header as it is.
func mailSubject(address *url.URL, notification Notification) *types.Params {
	if address.Scheme != "smtp" {
		return nil
	}
	for key, values := range address.Query() {
		if (strings.EqualFold(key, "subject") || strings.EqualFold(key, "title")) && values[0] != "" {
			return nil
		}
	}
	return &types.Params{"subject": "Rota" + protocol.Parenthesize(notification.Cluster) + ": " + string(notification.Kind) + protocol.Parenthesize(string(notification.Reason))}
}
