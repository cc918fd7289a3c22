package rollout_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

var commands = map[string]func(*world, args){
	// nodes NAME... [--zone=Z] [--control-plane] [--label=K=V] [--new] [--starting] [--os=ID] [--version=V] [--cpu=N]:
	// add managed nodes, by default healthy, an hour old and on flatcar 1.0.0.
	"nodes": each(func(w *world, name string, a args) {
		w.addNode(name)
		report := &w.hosts[name].report
		report.OS, report.Version = cmp.Or(a.options["os"], report.OS), cmp.Or(protocol.Version(a.options["version"]), report.Version)
		w.report(name)
		w.editNode(name, func(n *corev1.Node) {
			setKey(n.Labels, a.options["label"])
			if a.has("cpu") {
				n.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(a.options["cpu"]), corev1.ResourcePods: resource.MustParse("110")}
			}
			if a.has("zone") {
				n.Labels[corev1.LabelTopologyZone] = a.options["zone"]
			}
			if a.has("control-plane") {
				n.Labels["node-role.kubernetes.io/control-plane"] = ""
			}
			if a.has("new") || a.has("starting") {
				n.CreationTimestamp.Time = w.now
			}
			if a.has("starting") {
				n.Status.Conditions[0].Status, n.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, n.CreationTimestamp
			}
		})
	}),
	"load": (*world).load,
	// attach APP [NODE]: its volume is attached to that node, or to none.
	"attach": func(w *world, a args) { w.attached[a.words[0]] = a.from(1) },
	// gate [CAUSE]: Prometheus's gates are closed for this cause, or open.
	"gate": func(w *world, a args) {
		if w.gate = nil; len(a.words) > 0 {
			w.gate = errors.New(a.from(0))
		}
	},
	// guard-nodes [NODE...]: a webhook refuses the coordinator's writes to these Nodes, or to all, from now on.
	"guard-nodes": func(w *world, a args) { w.guard, w.guarded = errors.New("denied by a webhook"), a.words },
	// guard-lease: the same for the Lease.
	"guard-lease": func(w *world, _ args) { w.leaseGuard = errors.New("denied by a webhook") },
	// unguard-nodes: the webhook is gone.
	"unguard-nodes": func(w *world, _ args) { w.guard = nil },
	// hang: probes and evictions get no further from now on. unhang: they go on at the next run.
	"hang":   func(w *world, _ args) { w.jobsHang = true },
	"unhang": func(w *world, _ args) { w.jobsHang = false },
	// guard-nodes-with-409: the same, by one that calls each a conflict.
	"guard-nodes-with-409": func(w *world, _ args) { w.guard = coordinator.ErrConflict },
	"taint": eachNode(func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
	}),
	"scale-down": eachNode(func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule})
	}),
	// sentinel NODE... [--always] [--check]: a host with no update-engine wants a reboot, maybe after each one too.
	"sentinel": each(func(w *world, name string, a args) {
		h := w.hosts[name]
		if h.report.Need, h.report.NeedSince = "sentinel", w.now; a.has("check") {
			h.report.Need = "check"
		}
		if h.needsAgain = ""; a.has("always") {
			h.needsAgain = h.report.Need
		}
		w.report(name)
	}),
	// report NODE JSON: change these fields of its report.
	"report": func(w *world, a args) {
		if err := json.Unmarshal([]byte(a.from(1)), &w.hosts[a.words[0]].report); err != nil {
			w.t.Fatal(err)
		}
		w.report(a.words[0])
	},
	// show-events: from now on, log the Events of each write.
	"show-events": func(w *world, _ args) { w.showEvents = true },
	// show-app-events: from now on, log the Events on workloads.
	"show-app-events": func(w *world, _ args) { w.showAppEvents = true },
	// install-surge, remove-surge: the component deploy/surge.
	"install-surge": func(w *world, _ args) { w.maySurge = true },
	"remove-surge":  func(w *world, _ args) { w.maySurge = false },
	// annotate-pod POD KEY=VALUE|KEY-
	"annotate-pod": func(w *world, a args) {
		setKey(w.pods[a.words[0]].Annotations, a.from(1))
		w.touch(w.pods[a.words[0]])
	},
	// finish POD...: it runs to its end. Its app makes another, unless it has been scaled down.
	"finish": each(func(w *world, pod string, _ args) {
		delete(w.pods, pod)
		w.version++
	}),
	// delete-deployment APP: the garbage collector then deletes the pods that it owns.
	"delete-deployment": each(func(w *world, name string, _ args) {
		w.apps[name].options["deleted"] = ""
		maps.DeleteFunc(w.pods, func(_ string, pod *corev1.Pod) bool { return w.appOf(pod).name == name && pod.OwnerReferences != nil })
	}),
	// plan: what `kubectl rota plan` rests on.
	"plan": func(w *world, _ args) {
		p := w.process("c1")
		p.refresh()
		snapshot := p.engine.Snapshot
		snapshot.Surge = new(p.CheckSurge(w.t.Context()))
		for _, turn := range rollout.Plan(snapshot, w.now).Turns {
			var reasons []protocol.Reason
			for _, obstacle := range turn.Conditions {
				reasons = append(reasons, obstacle.Reason)
			}
			var pods []string
			for _, pod := range turn.Pods {
				pods = append(pods, fmt.Sprintf("{%s %s %s%s}", pod.Namespace, pod.Name, pod.Budget, map[bool]string{true: " surge"}[pod.Surge]))
			}
			w.logf("%s %s goes=%t alone=%t from=%s %v %v", turn.Node, turn.Phase, turn.Goes, turn.Alone,
				cmp.Or(turn.NotBefore, w.now).Format("Mon 15:04"), reasons, pods)
			for _, warning := range turn.Warnings {
				w.logf("  %s", warning)
			}
		}
	},
	// forecast [--what-if]: the times of `kubectl rota plan`, and then the finish that c1's status gives.
	"forecast": func(w *world, a args) {
		reader := w.process("reader")
		reader.refresh()
		snapshot := reader.engine.Snapshot
		if a.has("what-if") {
			rollout.SupposeUpdate(&snapshot, func(string) bool { return true }, w.now)
		}
		plan := rollout.Plan(snapshot, w.now)
		at := func(t time.Time) string {
			if t.IsZero() {
				return "unknown"
			}
			return t.Format("Mon 2 15:04:05")
		}
		for _, turn := range plan.Turns {
			w.logf("%s from %s to %s%s", turn.Node, at(turn.Start), at(turn.End), map[bool]string{true: ", late"}[turn.Late])
		}
		w.logf("%s", strings.TrimSpace("finish "+at(plan.Finish)+" "+plan.Unknown))
		if status := w.process("c1").last.Status; status != nil && status.Forecast != nil {
			w.logf("status: finish %s", at(status.Forecast.Finish))
		}
		for _, assumption := range plan.Assumptions {
			if a.has("assumptions") {
				w.logf("  %s", assumption)
			}
		}
	},
	// ended: the turns that the Lease keeps for the history.
	"ended": func(w *world, _ args) {
		for _, turn := range w.storedLease().Roll.Ended {
			w.logf("%s", must(json.Marshal(turn)))
		}
	},
	// state: c1's verdict, the roll's progress, and who needs a person.
	"state": func(w *world, _ args) {
		status := w.process("c1").last.Status
		line := string(status.State)
		if roll := status.Roll; roll != nil {
			line += fmt.Sprintf(", %d finished, %d remaining, %gs a turn", roll.Finished, roll.Remaining, roll.TurnSeconds)
		}
		parts := []string{line}
		for _, node := range status.Nodes {
			if node.NeedsPerson {
				parts = append(parts, fmt.Sprintf("%s needs a person (%s)", node.Name, node.Reason))
			}
		}
		w.logf("%s", strings.Join(parts, "; "))
	},
	// show-taints: from now on, log the writes of rota/pending.
	"show-taints": func(w *world, _ args) { w.showTaints = true },
	// keys NODE|lease: the labels and annotations, less those that every one has.
	"keys": each(func(w *world, name string, _ args) {
		keys := maps.Clone(w.lease.Annotations)
		if name != "lease" {
			keys = maps.Clone(w.nodes[name].Labels)
			maps.Copy(keys, w.nodes[name].Annotations)
		}
		var pairs []string
		for _, key := range sorted(keys) {
			if !slices.Contains([]string{corev1.LabelHostname, protocol.KeyManaged, protocol.KeyReport, protocol.KeyTurn, protocol.KeySlots, protocol.KeyRoll}, key) {
				pairs = append(pairs, key+"="+keys[key])
			}
		}
		w.logf("%s: %v", name, pairs)
	}),
	// app NAME NODE... [OPTION...]: run a ready pod on each node; see app for the options.
	"app": func(w *world, a args) {
		created := &app{args: a, name: a.words[0], nodes: a.words[1:]}
		w.apps[created.name] = created
		for _, node := range created.nodes {
			w.addPod(created, node, true)
		}
		w.updateBudget(created)
	},
	// change APP [OPTION...] [NAME...]: add these options, and drop the named ones.
	"change": func(w *world, a args) {
		changed := w.apps[a.words[0]]
		maps.Copy(changed.options, a.options)
		maps.DeleteFunc(changed.options, func(name, _ string) bool { return slices.Contains(a.words[1:], name) })
		if a.has("revision") && !a.has("rolling") {
			for _, pod := range w.podsOf(changed) {
				delete(w.pods, pod.Name)
			}
		}
		w.updateBudget(changed)
	},
	// ready POD..., unready POD...
	"ready":   each(func(w *world, pod string, _ args) { w.setReady(w.pods[pod], true) }),
	"unready": each(func(w *world, pod string, _ args) { w.setReady(w.pods[pod], false) }),
	// crash-loop POD...
	"crash-loop": each(func(w *world, pod string, _ args) {
		w.pods[pod].Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		w.setReady(w.pods[pod], false)
	}),
	"delete-app": each(func(w *world, name string, _ args) {
		maps.DeleteFunc(w.pods, func(_ string, pod *corev1.Pod) bool { return w.appOf(pod).name == name })
		delete(w.apps, name)
	}),

	// policy KEY: VALUE: set one top-level key.
	"policy": func(w *world, a args) {
		w.policy = slices.DeleteFunc(w.policy, func(line string) bool { return strings.HasPrefix(line, a.words[0]) })
		if len(a.words) > 1 {
			w.policy = append(w.policy, a.from(0))
		}
	},
	// annotate NODE|lease KEY=VALUE|KEY-, and label NODE likewise, as with kubectl.
	"annotate": func(w *world, a args) {
		if a.words[0] == "lease" {
			w.lease = w.lease.DeepCopy()
			setKey(w.lease.Annotations, a.from(1))
			w.touch(w.lease)
			return
		}
		w.editNode(a.words[0], func(n *corev1.Node) { setKey(n.Annotations, a.from(1)) })
	},
	// pad-lease KIB: someone's annotation of this size is on the Lease.
	"pad-lease": func(w *world, a args) {
		w.lease = w.lease.DeepCopy()
		w.lease.Annotations["padding"] = strings.Repeat("x", must(strconv.Atoi(a.words[0]))<<10)
		w.touch(w.lease)
	},
	"label": func(w *world, a args) {
		w.editNode(a.words[0], func(n *corev1.Node) { setKey(n.Labels, a.from(1)) })
	},
	"cordon":       eachNode(func(n *corev1.Node) { n.Spec.Unschedulable = true }),
	"uncordon":     eachNode(func(n *corev1.Node) { n.Spec.Unschedulable = false }),
	"node-down":    eachNode(func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }),
	"node-up":      eachNode(func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionTrue }),
	"new-machine":  eachNode(func(n *corev1.Node) { n.Status.NodeInfo.MachineID += "-new" }),
	"new-hardware": eachNode(func(n *corev1.Node) { n.Status.NodeInfo.SystemUUID += "-new" }),
	"delete-node":  each(func(w *world, name string, _ args) { delete(w.nodes, name) }),
	"delete-lease": func(w *world, _ args) { w.lease = nil },

	// stage NODE... [--version=V]: update-engine stages 2.0.0, or V.
	"stage": eachReport(func(r *protocol.Report, a args) {
		r.Updater, r.Need, r.NeedSince = protocol.UpdaterStaged, protocol.NeedUpdate, r.BootTime
		r.Staged = protocol.ParseVersion(cmp.Or(a.options["version"], "2.0.0"))
	}),
	// can-unstage NODE... [--done] [--obstacle]: its agent says that it can unstage, that it has done so, or that it will not.
	"can-unstage": eachReport(func(r *protocol.Report, a args) {
		source := protocol.Source{Name: "updater", Can: []protocol.Ability{protocol.CanUnstage}}
		if a.has("done") {
			source.Unstaged, r.Staged, r.Need = r.Staged, "", ""
		} else if a.has("obstacle") {
			source.CannotUnstage = "the disk is odd"
		}
		r.Sources = []protocol.Source{source}
	}),
	// no-version NODE...: a fault keeps its agent from reading the running version.
	"no-version": eachReport(func(r *protocol.Report, _ args) {
		r.Version, r.Fault = "", &protocol.Fault{Source: protocol.FaultOstree, Message: "no answer"}
	}),
	// fault NODE... [--source=S]: report a host error, or with no source none.
	"fault": eachReport(func(r *protocol.Report, a args) {
		if r.Fault = nil; a.has("source") {
			r.Fault = &protocol.Fault{Source: protocol.FaultSource(a.options["source"]), Message: "access denied"}
		}
	}),
	// host NODE... [--stall=STEP] [--refuse] [--roll-back] [--fail-pods]: how it behaves from now on.
	"host": each(func(w *world, name string, a args) {
		h := w.hosts[name]
		h.stalled, h.refuses, h.rollsBack = a.options["stall"], a.has("refuse"), a.has("roll-back")
		h.failsPods = a.has("fail-pods")
	}),
	// reboot NODE... [--into=V]: the host reboots unasked, perhaps falling back to that version.
	"reboot": each(func(w *world, name string, a args) {
		if a.has("into") {
			w.hosts[name].report.Staged = protocol.Version(a.options["into"])
		}
		w.reboot(name)
	}),
	// heed-taints: from now on, the scheduler prefers the nodes that have no taint.
	"heed-taints": func(w *world, _ args) { w.heedsTaints = true },
	// versions: what `kubectl rota versions` rests on.
	"versions": func(w *world, _ args) {
		p := w.process("c1")
		p.refresh()
		for _, v := range rollout.Versions(p.engine.Snapshot, w.now) {
			w.logf("%s", strings.TrimSpace(fmt.Sprintf("%s on %v proven=%t noPod=%t blocked=%t suspect=%t %s", v.Release, v.Nodes, !v.ProvenAt.IsZero(), v.NoPodTried, v.Blocked, v.Suspect, v.Cause)))
		}
	},
	// pods APP: where its pods are, and whether they are ready.
	"pods": each(func(w *world, name string, _ args) {
		var pods []string
		for _, pod := range w.podsOf(w.apps[name]) {
			pods = append(pods, fmt.Sprintf("%s on %s ready=%t", pod.Name, pod.Spec.NodeName, cluster.PodOf(pod).Ready))
			if _, surged := pod.Annotations[protocol.KeySurged]; surged {
				pods[len(pods)-1] += fmt.Sprintf(" surged, with %d owners", len(pod.OwnerReferences))
			}
		}
		w.logf("%s", strings.Join(pods, ", "))
	}),

	// run [COORDINATOR] [--until=METHOD] [--quiet] [--slots]: run it, c1 by default, and the world, until both
	// rest or it is about to make that request. Quiet shows only reboots, and slots also admissions and ends.
	"run": func(w *world, a args) {
		quietFrom := len(w.log)
		w.run(a)
		w.filterLog(quietFrom, a)
	},
	// wait DURATION [--quiet] [--slots]: let time pass, with c1 running only when it asked to be woken.
	"wait": func(w *world, a args) {
		end, from := w.now.Add(must(time.ParseDuration(a.words[0]))), len(w.log)
		for p := w.process("c1"); !p.last.Wake.IsZero() && !p.last.Wake.After(end); {
			w.now = p.last.Wake
			at := len(w.log)
			if w.run(args{}); len(w.log) > at {
				w.log = slices.Insert(w.log, at, "at "+w.now.Format("Mon 15:04:05"))
			}
		}
		w.now = end
		w.filterLog(from, a)
	},
	// world: let hosts and controllers act while no coordinator does.
	"world": func(w *world, _ args) {
		for w.react() {
			continue
		}
	},
	// lag COORDINATOR [--nodes] [--pods] [--lease]: these caches, and no others, stand still.
	"lag": func(w *world, a args) {
		p := w.process(a.words[0])
		p.lagging = args{}
		p.refresh()
		p.lagging = a
	},
	// deny coordinator|agent [VERB RESOURCE]: what c1 has found that it lacks.
	"deny": func(w *world, a args) {
		missing := &w.process("c1").engine.Snapshot.Missing
		*map[string]*[]string{"coordinator": &missing.Coordinator, "agent": &missing.Agent}[a.words[0]] = slices.DeleteFunc(
			[]string{a.from(1)}, func(permission string) bool { return permission == "" })
	},
	// blind [CAUSE]: one of c1's watches is down, or with no cause none is.
	"blind": func(w *world, a args) {
		snapshot := &w.process("c1").engine.Snapshot
		if snapshot.Stale = nil; len(a.words) > 0 {
			snapshot.Stale = errors.New(a.from(0))
		}
	},
	"crash": each(func(w *world, name string, _ args) {
		w.process(name).stop()
		delete(w.coordinators, name)
	}),
	// fail METHOD... [--landed]: its next call returns an error, maybe after taking effect.
	"fail": each(func(w *world, method string, a args) { w.failing[method] = a.has("landed") }),

	// status [NODE...] [--brief] [--warnings]: what c1 last said of these nodes, or else its summary.
	"status": func(w *world, a args) {
		status := w.process("c1").last.Status
		if len(a.words) == 0 {
			w.logf("%s", status.Summary)
		}
		for _, node := range status.Nodes {
			if slices.Contains(a.words, node.Name) && a.has("brief") {
				w.logf("%s %s %s", node.Name, node.Phase, node.Reason)
			} else if slices.Contains(a.words, node.Name) {
				w.logf("%s %s %s: %s", node.Name, node.Phase, strings.TrimSpace(string(node.Reason+" "+node.Cause)), node.Message)
				for _, warning := range node.Warnings {
					if a.has("warnings") {
						w.logf("  %s", warning)
					}
				}
			}
		}
	},
	// cordons: the truth about which nodes are cordoned and hold slots.
	"cordons": func(w *world, _ args) {
		cordoned := slices.DeleteFunc(sorted(w.nodes), func(name string) bool { return !w.nodes[name].Spec.Unschedulable })
		w.logf("cordoned: %v; slots: [%s]", cordoned, w.storedLease().Slots.Holders())
	},
}

func (w *world) run(a args) {
	p := w.process(cmp.Or(strings.Join(a.words, ""), "c1"))
	for range 1000 {
		if p.runUntil(a.options["until"]) || !w.react() {
			return
		}
	}
	w.t.Fatal("the world never comes to rest")
}

func (w *world) filterLog(from int, a args) {
	if !a.has("quiet") && !a.has("slots") {
		return
	}
	shown := regexp.MustCompile(`^HOST`)
	if a.has("slots") {
		shown = regexp.MustCompile(`^HOST|^at |Lease: (admit|free|abandon|block)|BackingOut`)
	}
	w.log = slices.Concat(w.log[:from], slices.DeleteFunc(w.log[from:], func(line string) bool { return !shown.MatchString(line) }))
}

func each(do func(w *world, word string, a args)) func(*world, args) {
	return func(w *world, a args) {
		for _, word := range a.words {
			do(w, word, a)
		}
	}
}

func eachNode(change func(*corev1.Node)) func(*world, args) {
	return each(func(w *world, name string, _ args) { w.editNode(name, change) })
}

func eachReport(change func(*protocol.Report, args)) func(*world, args) {
	return each(func(w *world, name string, a args) {
		change(&w.hosts[name].report, a)
		w.report(name)
	})
}

func setKey(values map[string]string, spec string) {
	if key, value, set := strings.Cut(spec, "="); set {
		values[key] = value
	} else {
		delete(values, strings.TrimSuffix(spec, "-"))
	}
}
