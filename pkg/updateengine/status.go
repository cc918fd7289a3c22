package updateengine

import "time"

// Operation is what update-engine is doing. A newer daemon may report values
// that are not listed here.
type Operation string

// The operations, in the order of a successful update. A failed one ends in
// ReportingError and then Idle.
const (
	Idle              Operation = "UPDATE_STATUS_IDLE"
	CheckingForUpdate Operation = "UPDATE_STATUS_CHECKING_FOR_UPDATE"
	UpdateAvailable   Operation = "UPDATE_STATUS_UPDATE_AVAILABLE"
	Downloading       Operation = "UPDATE_STATUS_DOWNLOADING"
	Verifying         Operation = "UPDATE_STATUS_VERIFYING"
	Finalizing        Operation = "UPDATE_STATUS_FINALIZING"
	UpdatedNeedReboot Operation = "UPDATE_STATUS_UPDATED_NEED_REBOOT"
	ReportingError    Operation = "UPDATE_STATUS_REPORTING_ERROR_EVENT"
)

// Status is update-engine's state at one moment.
type Status struct {
	Operation Operation
	// NewVersion is the version on offer, as the update server spelled it. It
	// is empty where the daemon says 0.0.0: when there is no update, and also
	// when one is staged but the daemon has restarted since.
	NewVersion string
	// NewSize is the size of the update in bytes.
	NewSize int64
	// Progress runs from 0 to 1 during a download, and is 0 otherwise.
	Progress float64
	// LastChecked is the last successful check since the daemon started, or zero.
	LastChecked time.Time
}
