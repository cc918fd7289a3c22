package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

// longestFault is when every fault that ends by itself has ended.
const longestFault = 4 * time.Minute

// A fault strikes a machine, a coordinator or the cluster. If it lasts, it
// returns how to end it.
type fault struct {
	name   string
	strike func(m *machine, c *process) (undo func())
	// explains lists the reasons that are true of its machine while it lasts.
	// Such a fault may last until a person ends it.
	explains []protocol.Reason
	// everywhere means that they are true of every machine.
	everywhere bool
}

// condition is a fault that has not ended.
type condition struct {
	*fault
	machine *machine
	undo    func()
}

// Faults names them all.
func Faults() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return names
}

// strike aims at a machine in its turn more often than not.
func (w *world) strike() {
	w.faultsLeft--
	f, m := pick(w, faults), pick(w, w.machines)
	if holders := w.holders(); len(holders) > 0 && w.chance(0.7) {
		m = w.named(pick(w, holders).Node)
	}
	if m.node == nil || slices.ContainsFunc(w.conditions, func(c *condition) bool { return c.fault == f }) {
		return
	}
	c := pick(w, w.coordinators)
	w.logf("FAULT %s (%s, %s)", f.name, m.name, c.name)
	w.Reached["fault "+f.name]++
	undo := f.strike(m, c)
	if undo == nil {
		return
	}
	lasting := &condition{f, m, undo}
	w.conditions = append(w.conditions, lasting)
	if f.explains == nil || w.chance(0.7) {
		w.soon(longestFault, func() { w.end(lasting) })
	}
}

func (w *world) end(c *condition) {
	if at := slices.Index(w.conditions, c); at >= 0 {
		w.logf("END %s (%s)", c.name, c.machine.name)
		w.conditions = slices.Delete(w.conditions, at, at+1)
		c.undo()
	}
}

func reasons(r ...protocol.Reason) []protocol.Reason { return r }

// once is a fault that is over at once.
func once(name string, strike func(*machine, *process)) *fault {
	return &fault{name: name, strike: func(m *machine, c *process) func() { strike(m, c); return nil }}
}

// switched is a fault that is a flag, whose change wakes whoever would notice it.
func switched(name string, flag func(*machine, *process) *bool, explains ...protocol.Reason) *fault {
	return &fault{name: name, explains: explains, strike: func(m *machine, c *process) func() {
		set := func(on bool) {
			*flag(m, c) = on
			m.agent.signal()
			m.nudge()
			m.reconcile()
		}
		set(true)
		return func() { set(false) }
	}}
}

func everywhere(f *fault) *fault {
	f.everywhere = true
	return f
}

func annotated(name, key, value string, explains ...protocol.Reason) *fault {
	return &fault{name: name, explains: explains, strike: func(m *machine, _ *process) func() {
		m.annotate(key, value)
		return func() { m.annotate(key, "") }
	}}
}

func labelled(name string, mode protocol.Mode, explains ...protocol.Reason) *fault {
	return &fault{name: name, explains: explains, strike: func(m *machine, _ *process) func() {
		m.label(mode)
		return func() { m.label(protocol.ModeManaged) }
	}}
}

func onApp(name string, flag func(*app) *bool, explains ...protocol.Reason) *fault {
	return everywhere(switched(name, func(m *machine, _ *process) *bool { return flag(m.apps[len(m.apps)-1]) }, explains...))
}

// stray places a pod as the scheduler would: never on a cordoned node.
func stray(name, appName string, change func(*corev1.Pod), explains ...protocol.Reason) *fault {
	return &fault{name: name, explains: explains, strike: func(m *machine, _ *process) func() {
		if m.node.Cordoned {
			return nil
		}
		p := m.addPod(&app{name: appName}, m, change)
		return func() { m.remove(p) }
	}}
}

// reconcile lets the world notice that a flag has changed.
func (w *world) reconcile() {
	for _, a := range w.apps {
		w.updateBudget(a)
	}
	for _, p := range slices.Clone(w.pods) {
		w.probe(p)
	}
	for _, m := range w.machines {
		m.answerHook()
	}
}

var faults = slices.Concat(coordinatorFaults, hostFaults, peopleFaults, workloadFaults)

var coordinatorFaults = []*fault{
	once("coordinator crashes", func(_ *machine, c *process) { c.stop(); c.start() }),
	switched("coordinator freezes", func(_ *machine, c *process) *bool { return &c.frozen }),
	once("node cache lags", func(_ *machine, c *process) { c.lag(nodeFeed) }),
	once("pod cache lags", func(_ *machine, c *process) { c.lag(podFeed) }),
	once("lease cache lags", func(_ *machine, c *process) { c.lag(leaseFeed) }),
	once("replies are lost", func(m *machine, _ *process) { m.lostReplies = 1 + m.rand.IntN(4) }),
	once("requests fail", func(m *machine, _ *process) { m.failedRequests = 1 + m.rand.IntN(4) }),
	once("clocks skew", func(m *machine, c *process) {
		c.skew, m.agent.skew = m.between(-2*time.Minute, 2*time.Minute), m.between(-2*time.Minute, 2*time.Minute)
		c.busy, c.wake, c.skewed = true, time.Time{}, true
	}),
	once("the Lease is deleted", func(m *machine, _ *process) {
		if !m.leaseDeleted { // twice within one pass is beyond the protocol
			m.lease, m.leaseDeleted = nil, true
			m.publish(leaseFeed, func(s *view.Snapshot) { s.Lease = nil })
		}
	}),
	everywhere(&fault{name: "a webhook guards Nodes", explains: reasons(protocol.RequestFailing), strike: func(m *machine, _ *process) func() {
		m.guarded = true
		return func() { m.guarded = false }
	}}),
	switched("a webhook guards one Node", func(m *machine, _ *process) *bool { return &m.guardedAlone }, protocol.RequestFailing),
	everywhere(switched("a watch is down", func(m *machine, _ *process) *bool { return &m.blind }, protocol.APIUnavailable)),
	everywhere(switched("a permission is missing", func(m *machine, _ *process) *bool { return &m.denied }, protocol.MissingPermission)),
	everywhere(&fault{name: "a record is of a newer format", explains: reasons(protocol.InvalidState), strike: func(m *machine, _ *process) func() {
		if m.node.Turn != nil {
			return nil
		}
		m.annotate(protocol.KeyTurn, `{"format":99}`)
		return func() {
			if m.node != nil && m.node.TurnErr != nil {
				m.annotate(protocol.KeyTurn, "")
			}
		}
	}}),
}

func (c *process) lag(f feed) {
	wait := c.between(time.Second, longestFault)
	c.lagUntil[f] = c.now.Add(wait)
	c.after(wait, func() {})
}

var hostFaults = []*fault{
	once("agent restarts", func(m *machine, _ *process) { m.agent.restart() }),
	once("agent restarts, and logind refuses", func(m *machine, _ *process) {
		m.agent.restart()
		m.refusesCalls = true
		m.soon(time.Minute, func() { m.refusesCalls = false })
	}),
	switched("agent stalls", func(m *machine, _ *process) *bool { return &m.agent.stalled }, protocol.AgentUnavailable),
	{name: "agent lies", explains: reasons(protocol.AgentUnavailable), strike: lie},
	once("host reboots unasked", func(m *machine, _ *process) { m.shutDown() }),
	once("update-engine forgets the version", func(m *machine, _ *process) { m.forgotVersion, m.agent.busy = true, true }),
	once("an update is staged", func(m *machine, _ *process) { m.wantReboot(oneOf(m.world, "1.0.0", newVersion, "4.0.0")) }),
	once("an update is downloaded", func(m *machine, _ *process) { m.download(oneOf(m.world, newVersion, "4.0.0"), false) }),
	once("downloads fail", func(m *machine, _ *process) {
		for try := range protocol.MaxFailedDownloads {
			m.after(time.Duration(try)*longestFault, func() { m.download("4.0.0", true) })
		}
	}),
	switched("update-engine is down", func(m *machine, _ *process) *bool { return &m.engineDown }, protocol.HostError),
	switched("logind refuses", func(m *machine, _ *process) *bool { return &m.refusesCalls }, protocol.HostError),
	switched("host hangs", func(m *machine, _ *process) *bool { return &m.ignoresCalls }),
	switched("an inhibitor blocks", func(m *machine, _ *process) *bool { return &m.inhibited }, protocol.Inhibited),
	{name: "host wants a reboot after each", explains: reasons(protocol.RebootLoop), strike: func(m *machine, _ *process) func() {
		m.loops = m.noEngine
		return func() { m.loops = false }
	}},
	{name: "host dies at its next shutdown", explains: reasons(protocol.AgentUnavailable, protocol.NodeNotReady), strike: func(m *machine, _ *process) func() {
		m.dead = true
		return func() { m.dead = false; m.start() }
	}},
	{name: "the Node is deleted", strike: func(m *machine, _ *process) func() {
		m.deleteNode()
		m.cordonedByRota = false
		return m.register
	}},
	once("a node joins", func(m *machine, _ *process) {
		m.addMachine(fmt.Sprintf("n%d", len(m.machines)+1), m.zone, false).wantReboot(newVersion)
		m.noteLimit()
	}),
	{name: "an autoscaler marks the node", explains: reasons(protocol.MarkedForRemoval), strike: func(m *machine, _ *process) func() {
		taint := corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}
		m.editNode(func(n *corev1.Node) { n.Spec.Taints = append(slices.Clip(n.Spec.Taints), taint) })
		return func() {
			m.editNode(func(n *corev1.Node) {
				n.Spec.Taints = slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return t == taint })
			})
		}
	}},
}

// lie is an agent that was taken over. It could as well reboot its host without
// a word, so it does not hide an accept: no protocol could make up for that.
func lie(m *machine, _ *process) func() {
	if m.node.Report == nil || m.node.Report.Accepted != "" {
		return nil
	}
	report := *m.node.Report
	switch m.lied = true; m.rand.IntN(4) {
	case 0:
		report.BootID = "made-up"
	case 1:
		report.Need, report.Staged = protocol.NeedUpdate, "9.0.0"
	case 2:
		if record := m.node.Turn; record != nil {
			report.Acknowledged, report.Accepted = record.ID, record.ID
		}
	default:
		report.BootID = ""
	}
	m.annotate(protocol.KeyReport, report.Encode())
	return func() {
		if m.node != nil && m.node.ReportErr != nil {
			m.annotate(protocol.KeyReport, "")
		}
	}
}

var peopleFaults = []*fault{
	once("request", func(m *machine, _ *process) { m.annotate(protocol.KeyRequest, fmt.Sprint("request ", m.next())) }),
	once("urgent request", func(m *machine, _ *process) {
		m.annotate(protocol.KeyRequest, "now")
		m.annotate(protocol.KeyUrgent, "true")
	}),
	once("cancel", func(m *machine, _ *process) { m.annotate(protocol.KeyRequest, "") }),
	once("cordon", func(m *machine, _ *process) { m.cordon(true) }),
	once("uncordon", func(m *machine, _ *process) { m.cordon(false) }),
	once("uncordon, then cordon", func(m *machine, _ *process) {
		m.cordon(false)
		m.addPod(&app{name: "job"}, m, nil)
		m.cordon(true)
	}),
	once("skip the drain", func(m *machine, _ *process) { m.annotate(protocol.KeySkipDrain, "true") }),
	once("keep cordoned", func(m *machine, _ *process) { m.annotate(protocol.KeyKeepCordoned, "true") }),
	once("release", func(m *machine, _ *process) { m.release(m.name) }),
	once("pause", func(m *machine, _ *process) { m.annotateLease(protocol.KeyPaused, "true") }),
	once("resume", func(m *machine, _ *process) { m.annotateLease(protocol.KeyPaused, "") }),
	once("block", func(m *machine, _ *process) { m.annotateLease(protocol.KeyBlocked, string(newVersion)) }),
	once("edit the policy", func(m *machine, _ *process) { m.setPolicy(m.randomPolicy()) }),
	everywhere(&fault{name: "break the policy", explains: reasons(protocol.InvalidConfig), strike: func(m *machine, _ *process) func() {
		m.setPolicy("settleTime: soon")
		return func() { m.setPolicy(m.settings.policyText) }
	}}),
	everywhere(&fault{name: "allow only the old version", explains: reasons(protocol.VersionNotAllowed), strike: func(m *machine, _ *process) func() {
		const only = "\nallowedVersions: [" + string(oldVersion) + "]"
		if strings.Contains(m.settings.policyText, "allowedVersions") {
			return nil
		}
		m.setPolicy(m.settings.policyText + only)
		return func() { m.setPolicy(strings.Replace(m.settings.policyText, only, "", 1)) }
	}}),
	{name: "request a version", explains: reasons(protocol.AwaitingUpdate, protocol.Frozen), strike: func(m *machine, _ *process) func() {
		m.annotate(protocol.KeyMinVersion, "7.0.0")
		m.annotate(protocol.KeyRequest, "a fix")
		return func() { m.annotate(protocol.KeyMinVersion, "") }
	}},
	repair,
	annotated("hold", protocol.KeyHold, "true", protocol.Held),
	annotated("mistype a selector", protocol.KeySkipPods, "app in (", protocol.InvalidAnnotation),
	labelled("opt out", "", protocol.NotManaged),
	labelled("freeze", protocol.ModeFrozen, protocol.Frozen),
	labelled("restore", protocol.ModeRestore, protocol.Restoring, protocol.Restored),
	labelled("mistype the label", "yes", protocol.InvalidLabel),
}

var workloadFaults = []*fault{
	onApp("a budget shuts", func(a *app) *bool { return &a.budgetShut }, protocol.DisruptionBudget),
	onApp("evictions fail", func(a *app) *bool { return &a.refusesEviction }, protocol.DrainFailing),
	onApp("new pods never get ready", func(a *app) *bool { return &a.neverReady }, protocol.WorkloadsRecovering, protocol.LastReadyPod, protocol.DisruptionBudget),
	once("a Deployment is deleted", func(m *machine, _ *process) {
		if at := slices.IndexFunc(m.apps, func(a *app) bool { return a.kind == deployment && a.surge && !a.deleted }); at >= 0 {
			m.deleteDeployment(m.apps[at])
		}
	}),
	stray("a bare pod starts", "shell", func(p *corev1.Pod) { p.OwnerReferences = nil }, protocol.BarePod),
	stray("a blocking pod starts", "backup", nil, protocol.BlockingPod),
	stray("a pod with local data starts", "cache", func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}, protocol.LocalData),
	everywhere(switched("a gate closes", func(m *machine, _ *process) *bool {
		m.gateLastOpen = m.now
		return &m.gateClosed
	}, protocol.GateFailing)),
	everywhere(switched("Prometheus hangs", func(m *machine, _ *process) *bool { return &m.prometheusHangs }, protocol.GateFailing)),
	everywhere(switched("replacements are refused", func(m *machine, _ *process) *bool { return &m.replacementsRefused }, protocol.ReplacementRefused)),
	everywhere(switched("hooks do not answer", func(m *machine, _ *process) *bool { return &m.hooksStuck }, protocol.AwaitingHook)),
}
