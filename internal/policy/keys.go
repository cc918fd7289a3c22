package policy

import "time"

// keys lists all that a policy file may set. A dot in a name stands for nesting.
var keys = []key{
	newKey("paused", "true", parseSwitch, func(p *Policy) *bool { return &p.Paused }),
	newKey("settleTime", "30s", parseDelay, func(p *Policy) *time.Duration { return &p.SettleTime }),
	newKey("rebootTimeout", "15m", parseTimeout, func(p *Policy) *time.Duration { return &p.RebootTimeout }),
	newKey("minUptime", "2m", parseDelay, func(p *Policy) *time.Duration { return &p.MinUptime }),
	newKey("drain.timeout", "15m", parseTimeout, func(p *Policy) *time.Duration { return &p.Drain.Timeout }),
	newKey("drain.postDelay", "5s", parseDelay, func(p *Policy) *time.Duration { return &p.Drain.PostDelay }),
}
