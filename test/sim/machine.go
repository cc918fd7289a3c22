package sim

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/updateengine"
)

// machine is a host, its kubelet, and its Node.
type machine struct {
	// awaitedSince is when status first showed the boot awaitedIn as waiting for pods.
	awaitedSince time.Time
	awaitedIn    protocol.BootID

	*world
	// guardedAlone means that a webhook refuses the coordinator's writes to this Node only.
	guardedAlone     bool
	name, zone, pool string
	controlPlane     bool
	// room is how many pods of apps it can run, or zero for any number.
	room int
	// attached names its VolumeAttachments.
	attached []string
	// object and node are nil while the Node is deleted.
	object *corev1.Node
	node   *cluster.Node
	agent  *agentProcess

	up              bool
	boot            protocol.BootID
	booted          time.Time
	running, staged version
	// incoming is the version that update-engine is downloading.
	incoming version
	// A host with no update-engine has a sentinel instead.
	noEngine, sentinel bool
	masked             host.Masked
	// ordered is the turn for which logind has taken a call, until the next boot.
	ordered turnID
	// accepted is the last turn whose accept reached the store.
	accepted                      turnID
	cordonedByRota, drainedByHand bool
	// needSince is zero while the host needs no reboot.
	needSince time.Time
	// admitted is when the turn that last got a grant began, and lastAdmitted is the same once the host has rebooted.
	admitted, lastAdmitted time.Time
	// crashed means that it has gone down with nobody asking, and lost that a mishap has struck it.
	crashed, lost, reregistered   bool
	boots                         int
	notReadySince                 time.Time
	tookBadVersion, hadMovablePod bool
	// plannedToStay means that plan has shown it as getting no turn.
	plannedToStay bool

	// What faults have set.
	dead, ignoresCalls, refusesCalls, inhibited, forgotVersion, loops, lied, engineDown bool
}

func (w *world) addMachine(name, zone string, controlPlane bool) *machine {
	m := &machine{world: w, name: name, zone: zone, controlPlane: controlPlane, running: oldVersion, noEngine: w.chance(w.settings.sentinels), pool: oneOf(w, "a", "b")}
	m.up, m.boot, m.booted = true, protocol.BootID(fmt.Sprint("boot", w.next())), w.now.Add(-time.Hour)
	m.agent = &agentProcess{machine: m}
	w.machines = append(w.machines, m)
	m.register()
	return m
}

func (m *machine) register() {
	m.object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: m.name, UID: types.UID(fmt.Sprint("uid", m.next())), CreationTimestamp: metav1.NewTime(m.now.Add(-time.Second)),
		Labels:      map[string]string{protocol.KeyManaged: string(protocol.ModeManaged), corev1.LabelTopologyZone: m.zone, corev1.LabelHostname: m.name, poolLabel: m.pool},
		Annotations: map[string]string{},
	}}
	if m.controlPlane {
		m.object.Labels[m.settings.quorumLabel] = ""
	}
	m.reportReady(m.up)
}

func (m *machine) deleteNode() {
	m.object, m.node, m.agent.behind, m.reregistered = nil, nil, true, true
	m.publish(nodeFeed, func(s *view.Snapshot) { s.Nodes.Delete(cluster.Key{Name: m.name}) })
	for _, p := range m.podsOn(m) {
		m.remove(p)
	}
}

func (m *machine) reportReady(ready bool) {
	m.editNode(func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		if ready {
			n.Status.Conditions[0].Status, n.Status.NodeInfo.BootID = corev1.ConditionTrue, string(m.boot)
			n.Status.NodeInfo.SystemUUID, n.Status.NodeInfo.MachineID = m.name, m.name
			if m.settings.newMachineIDs {
				n.Status.NodeInfo.MachineID = string(m.boot)
			}
		}
	})
}

func (m *machine) wantReboot(target version) {
	switch {
	case !m.up:
	case m.noEngine:
		m.sentinel = true
	case m.staged == "" && m.incoming == "" && m.running != target && !m.masked.Has(protocol.UpdateEngine):
		m.staged, m.forgotVersion = target, false
	}
	if m.needSince.IsZero() && (m.staged != "" || m.sentinel) {
		m.needSince = m.now
	}
	m.logf("%s: staged %q, sentinel %t", m.name, m.staged, m.sentinel)
	m.agent.busy = true
}

// download has update-engine fetch a version, which takes a while and may fail.
func (m *machine) download(target version, fails bool) {
	if !m.up || m.noEngine || m.staged != "" || m.incoming != "" || m.running == target || m.masked.Has(protocol.UpdateEngine) {
		return
	}
	m.logf("%s: downloads %s", m.name, target)
	m.incoming, m.agent.busy = target, true
	m.soon(longestFault, m.during(func() {
		if m.incoming, m.agent.busy = "", true; !fails {
			m.wantReboot(target)
		}
	}))
}

func (m *machine) engineStatus() updateengine.Status {
	switch {
	case m.staged != "" && m.forgotVersion:
		return updateengine.Status{Operation: updateengine.UpdatedNeedReboot}
	case m.staged != "":
		return updateengine.Status{Operation: updateengine.UpdatedNeedReboot, NewVersion: string(m.staged)}
	case m.incoming != "":
		return updateengine.Status{Operation: updateengine.Downloading, NewVersion: string(m.incoming)}
	}
	return updateengine.Status{Operation: updateengine.Idle}
}

// during runs fire only if the host is still in the same boot.
func (m *machine) during(fire func()) func() {
	boot := m.boot
	return func() {
		if m.up && m.boot == boot {
			fire()
		}
	}
}

func (m *machine) shutDown() {
	if !m.up {
		return
	}
	m.logf("%s: goes down", m.name)
	m.powerOff()
	m.checkShutdown(m)
	m.soon(2*time.Minute, m.start)
}

// powerOff shows in the API only once the node controller has missed its heartbeats.
func (m *machine) powerOff() {
	m.up = false
	boot := m.boot
	m.after(50*time.Second, func() {
		if !m.up && m.boot == boot {
			m.notReadySince = m.now
			m.reportReady(false)
		}
	})
}

func (m *machine) start() {
	bad := m.staged != "" && m.staged == m.badVersion
	if bad && (m.badness == neverBoots || m.badness == rollsBack) {
		m.Reached["event has a version that "+string(m.badness)]++
	}
	if m.up || m.dead || bad && m.badness == neverBoots {
		return
	}
	updated := m.staged != "" && (!bad || m.badness != rollsBack)
	if updated {
		m.running = m.staged
	}
	m.boots++
	m.needSince, m.lastAdmitted = time.Time{}, m.admitted
	m.up, m.boot, m.booted = true, protocol.BootID(fmt.Sprint("boot", m.next())), m.now
	m.staged, m.incoming, m.sentinel, m.ordered = "", "", m.loops, ""
	m.logf("%s: boots %s as %s", m.name, m.running, m.boot)
	if m.agent.restart(); updated {
		m.failLater()
	}
	m.soon(10*time.Second, m.during(func() {
		m.reportReady(true)
		// For a while, its pods still show as they were before.
		m.soon(10*time.Second, m.during(func() {
			for _, p := range m.podsOn(m) {
				m.run(p)
			}
		}))
	}))
}

// answerHook plays a hook's DaemonSet.
func (m *machine) answerHook() {
	asked := func() bool {
		return m.node != nil && m.node.Labels[protocol.KeyHook] != "" && m.node.Annotations[hookKey] == ""
	}
	if asked() {
		m.soon(10*time.Second, func() {
			if asked() && !m.hooksStuck {
				m.annotate(hookKey, "true")
			}
		})
	}
}
