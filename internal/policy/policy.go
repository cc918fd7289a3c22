// Package policy reads the file that tells the coordinator how to roll.
package policy

import "time"

// Policy is the effective policy: the file's values over the defaults.
type Policy struct {
	// Paused admits no node and backs out of any turn that still can.
	Paused bool
	// SettleTime is how long a node must stay healthy before its slot is freed.
	SettleTime time.Duration
	// RebootTimeout is how long a reboot may take before it shows as overdue.
	RebootTimeout time.Duration
	// MinUptime is how long a host must have been up before it gets a turn.
	MinUptime time.Duration
	Drain     Drain
}

// Drain is the part of the policy that governs evictions.
type Drain struct {
	// Timeout is how long a drain may take before the turn backs out.
	Timeout time.Duration
	// PostDelay is the wait between the last pod leaving and the reboot.
	PostDelay time.Duration
}

// Default returns the policy that an empty file stands for.
func Default() Policy {
	return Policy{
		SettleTime:    30 * time.Second,
		RebootTimeout: 15 * time.Minute,
		// update-engine marks a boot good only 45 s after it starts.
		MinUptime: 2 * time.Minute,
		Drain:     Drain{Timeout: 15 * time.Minute, PostDelay: 5 * time.Second},
	}
}

// keys lists all that a policy file may set. A dot in a name stands for nesting.
var keys = []key{
	newKey("paused", "true", parseSwitch, func(p *Policy) *bool { return &p.Paused }),
	newKey("settleTime", "30s", parseDelay, func(p *Policy) *time.Duration { return &p.SettleTime }),
	newKey("rebootTimeout", "15m", parseTimeout, func(p *Policy) *time.Duration { return &p.RebootTimeout }),
	newKey("minUptime", "2m", parseDelay, func(p *Policy) *time.Duration { return &p.MinUptime }),
	newKey("drain.timeout", "15m", parseTimeout, func(p *Policy) *time.Duration { return &p.Drain.Timeout }),
	newKey("drain.postDelay", "5s", parseDelay, func(p *Policy) *time.Duration { return &p.Drain.PostDelay }),
}
