package updater

import (
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// Units is what systemd says of the units that update a host, and which of them Rota has masked.
type Units struct {
	host.Units
	Masked host.Masked
}

// inUse reports whether a unit runs, or would if Rota had not masked it.
func (u Units) inUse(unit protocol.Unit) bool { return u.Running(unit) || u.Masked.Has(unit) }

// describeJobs sets what systemd knows of the jobs that install a source's updates: whether one is installing now, and how
// its last run ended. A run that ends well has either found nothing or installed it. It reports whether any job is scheduled.
func (u Units) describeJobs(a *Answer, last protocol.Source, jobs ...host.Job) (scheduled bool) {
	a.CheckFailed = last.CheckFailed // until a job has run in this boot
	var latest host.UnitStatus
	for _, job := range jobs {
		a.Installing = a.Installing || u.Running(job.Service())
		if !u.inUse(job.Timer()) {
			continue
		}
		a.Fetchers, a.Log = append(a.Fetchers, job.Timer()), "journalctl -u "+string(job.Service())
		scheduled = scheduled || u.Running(job.Timer())
		// While a job runs, systemd still gives the time at which its last run ended, but no longer how.
		if service := u.Units[job.Service()]; service.Ended.After(latest.Ended) && !u.Running(job.Service()) {
			latest, a.CheckFailed = service, service.Failed
		}
	}
	if !latest.Failed {
		a.Checked = latest.Ended
	}
	return scheduled
}
