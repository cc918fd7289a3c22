package policy

import (
	"regexp"
	"slices"
	"time"

	"github.com/xhit/go-str2duration/v2"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/internal/protocol"
)

var (
	boolFormat      = newBoolFormat()
	delayFormat     = scalar(ParseDelay, str2duration.String)
	longDelayFormat = scalar(parseLongDelay, str2duration.String)
	timeoutFormat   = scalar(parseTimeout, str2duration.String)
	selectorFormat  = scalar(ParseSelector, labels.Selector.String)
	nameFormat      = scalar(parseName, identity)
	patternFormat   = optional(scalar(parseAlertPattern, (*regexp.Regexp).String))
	windowsFormat   = list(scalar(parseWindow, Window.String), windowSeparator)
	hooksFormat     = list(scalar(parseHook, identity), wordSeparator)

	wordSeparator = regexp.MustCompile(`([,;\s]+)`)
)

const (
	keyCanaryGroup  = "canary.group"
	keyURL          = "gates.prometheus.url"
	keyAlerts       = "gates.prometheus.alerts"
	keyIgnoreAlerts = "gates.prometheus.ignoreAlerts"
	keyQueries      = "gates.prometheus.queries"
)

// policyKeys lists every key that a policy file may set. After a change, run `make generate`.
var policyKeys = slices.Concat(table[Policy]{
	newKey("paused", "true", boolFormat, func(p *Policy) *bool { return &p.Paused }),
	newKey("maxUnavailable", "10%", scalar(parseMaxUnavailable, identity), func(p *Policy) *Amount { return &p.MaxUnavailable }),
	newKey("tolerateUnavailable", "5%", scalar(parseAmount, identity), func(p *Policy) *Amount { return &p.TolerateUnavailable }),
	newKey("order", "workers-first", oneOf(ControlPlaneFirst, WorkersFirst), func(p *Policy) *Order { return &p.Order }),
	newKey("approval", "first-node", oneOf(ApproveNone, ApproveFirstNode, ApproveControlPlane, ApproveEveryNode), func(p *Policy) *Approval { return &p.Approval }),
	newKey("rebootTimeout", "15m", timeoutFormat, func(p *Policy) *time.Duration { return &p.RebootTimeout }),
	newKey("minUptime", "2m", delayFormat, func(p *Policy) *time.Duration { return &p.MinUptime }),
	newKey("minVersionAge", "2d", delayFormat, func(p *Policy) *time.Duration { return &p.MinVersionAge }),
	newKey("allowDowngrade", "true", boolFormat, func(p *Policy) *bool { return &p.AllowDowngrade }),
	newKey("onBlocked", "keep", oneOf(Keep, Unstage), func(p *Policy) *Choice { return &p.OnBlocked }),
	newKey("onNodeLost", "halt", oneOf(Halt, Continue), func(p *Policy) *Choice { return &p.OnNodeLost }),
	newKey("identity", "system-uuid", oneOf(MachineID, SystemUUID, NodeUID), func(p *Policy) *Identity { return &p.Identity }),
	newKey("timeZone", "Europe/Berlin", scalar(parseZone, (*time.Location).String), func(p *Policy) **time.Location { return &p.TimeZone }),
	newKey("windows", "['Sat 22:00-02:00', 'Mon-Fri 01:00-05:00']", windowsFormat, func(p *Policy) *[]Window { return &p.Windows }),
	newKey("blackouts", "[2027-12-24..2028-01-02]", list(scalar(parseBlackout, Blackout.String), blackoutSeparator), func(p *Policy) *[]Blackout { return &p.Blackouts }),

	newKey("allowedVersions", "[flatcar/4593.2.5, 'ubuntu/>=6.8.0-101']", versionsFormat, func(p *Policy) *protocol.Versions { return &p.AllowedVersions }),
	newKey("blockedVersions", "[flatcar/4593.2.6, 'flatcar/>=4600']", versionsFormat, func(p *Policy) *protocol.Versions { return &p.BlockedVersions }),
	newKey("canary.soakTime", "2h", delayFormat, func(p *Policy) *time.Duration { return &p.Canary.SoakTime }),
	newKey("canary.watchTime", "1h", delayFormat, func(p *Policy) *time.Duration { return &p.Canary.WatchTime }),
	newKey(keyCanaryGroup, "canary", optional(nameFormat), func(p *Policy) *string { return &p.Canary.Group }),

	newKey("updates.staleAfter", "3d", longDelayFormat, func(p *Policy) *time.Duration { return &p.Updates.StaleAfter }),

	newKey("groups", "[{name: storage, selector: 'pool=storage'}]", groupEntries.format(), func(p *Policy) *[]Group { return &p.Groups }),
	newKey("notify", "[ops-chat]", targetsFormat, func(p *Policy) *[]Target { return &p.Notify }),
	newKey("clusterName", "prod-eu", optional(nameFormat), func(p *Policy) *string { return &p.ClusterName }),
	newKey("patchWithin", "7d", optional(longDelayFormat), func(p *Policy) *time.Duration { return &p.PatchWithin }),
	newKey("onLate", "alert", oneOf(Alert, IgnoreWindows), func(p *Policy) *Choice { return &p.OnLate }),
}, embed(settingsKeys, "", func(p *Policy) *Settings { return &p.Settings }))

// settingsKeys are the keys that a group may set too.
var settingsKeys = table[Settings]{
	newKey("settleTime", "30s", delayFormat, func(s *Settings) *time.Duration { return &s.SettleTime }),

	newKey("drain.timeout", "15m", timeoutFormat, func(s *Settings) *time.Duration { return &s.Drain.Timeout }),
	newKey("drain.onTimeout", "back-out", oneOf(BackOut, Wait), func(s *Settings) *Choice { return &s.Drain.OnTimeout }),
	newKey("drain.postDelay", "5s", delayFormat, func(s *Settings) *time.Duration { return &s.Drain.PostDelay }),
	newKey("drain.barePods", "block", oneOf(Block, Evict), func(s *Settings) *Choice { return &s.Drain.BarePods }),
	newKey("drain.emptyDir", "evict", oneOf(Evict, Block), func(s *Settings) *Choice { return &s.Drain.EmptyDir }),
	newKey("drain.degraded", "wait", oneOf(Wait, Evict), func(s *Settings) *Choice { return &s.Drain.Degraded }),
	newKey("drain.maxWait", "24h", delayFormat, func(s *Settings) *time.Duration { return &s.Drain.MaxWait }),
	newKey("drain.waitFor", "['app=render']", list(scalar(parseWaitSelector, labels.Selector.String), nil), func(s *Settings) *[]labels.Selector { return &s.Drain.WaitFor }),
	newKey("drain.noRoom", "warn", oneOf(Warn, Block), func(s *Settings) *Choice { return &s.Drain.NoRoom }),
	newKey("drain.skipSelector", "'app=cache'", optional(selectorFormat), func(s *Settings) *labels.Selector { return &s.Drain.SkipSelector }),
	newKey("drain.checkReplacements", "true", boolFormat, func(s *Settings) *bool { return &s.Drain.CheckReplacements }),

	newKey("recovery.timeout", "15m", timeoutFormat, func(s *Settings) *time.Duration { return &s.Recovery.Timeout }),
	newKey("recovery.onTimeout", "wait", oneOf(Wait, Continue), func(s *Settings) *Choice { return &s.Recovery.OnTimeout }),

	newKey("gates.blockingPods", "['app=backup,tier=db']", list(selectorFormat, nil), func(s *Settings) *[]labels.Selector { return &s.Gates.BlockingPods }),
	newKey(keyURL, "'http://prometheus.monitoring:9090'", optional(verbatim(parseURL, identity)), func(s *Settings) *string { return &s.Gates.Prometheus.URL }),
	newKey(keyAlerts, "'^(Ceph|etcd)'", patternFormat, func(s *Settings) **regexp.Regexp { return &s.Gates.Prometheus.Alerts }),
	newKey(keyIgnoreAlerts, "'^(Watchdog|InfoInhibitor)$'", patternFormat, func(s *Settings) **regexp.Regexp { return &s.Gates.Prometheus.IgnoreAlerts }),
	newKey(keyQueries, "['ceph_health_status > 0']", list(verbatim(parseQuery, identity), nil), func(s *Settings) *[]string { return &s.Gates.Prometheus.Queries }),
	newKey(keyObjects, "[{resource: deployments.apps, namespace: db, name: proxy, for: condition=Available}]", objectEntries.format(), func(s *Settings) *[]ObjectGate { return &s.Gates.Objects }),

	newKey("hooks.beforeDrain", "[example.com/backed-up]", hooksFormat, func(s *Settings) *[]string { return &s.Hooks.BeforeDrain }),
	newKey("hooks.afterReboot", "[example.com/checked]", hooksFormat, func(s *Settings) *[]string { return &s.Hooks.AfterReboot }),
}
