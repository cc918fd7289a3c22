package standin

// Failure is a way in which a check goes wrong. Each ends in an error signal, and then idle.
type Failure int

// The failures, in the order in which a check meets them. The first three look
// alike on the bus, and leave the check time as it was. The rest need an offer.
const (
	NoFailure      Failure = iota
	HTTPError              // the server is unreachable, or answers 500
	OmahaError             // the reply is an error, or does not parse
	BackingOff             // the daemon ignores the offer for days, after earlier downloads
	PayloadMissing         // the update is announced, and no byte of it arrives
	DownloadFails          // the download breaks off, or its hash is wrong
	InstallFails           // the post-install script fails before it changes the boot order
)

// answer is what a check gets from the update server.
type answer struct {
	version string // empty for no update
	failure Failure
}

func (a answer) parses() bool {
	return a.failure != HTTPError && a.failure != OmahaError && a.failure != BackingOff
}

// Offer sets the version that the update server has, or with an empty one
// takes it away. A host that runs that version is told of no update.
func (e *Engine) Offer(version string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.server.version = version
}

// FailChecks makes every check that begins from now on fail, until it is given NoFailure.
func (e *Engine) FailChecks(failure Failure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.server.failure = failure
}

// askServer returns the update server's answer to a check. The caller must hold e.mu.
func (e *Engine) askServer() answer {
	reply := e.server
	if reply.version == e.disk.running().Version {
		reply.version = ""
	}
	return reply
}
