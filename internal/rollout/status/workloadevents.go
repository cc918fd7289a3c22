package status

// The Events in this file are for app teams, who look at their own objects and may not be able to see Nodes.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/workload"
)

// Announced holds what a coordinator has told the workloads of each node that wants a turn, so that it says nothing twice.
type Announced map[announcement]bool

type announcement struct {
	node   string
	boot   protocol.BootID
	reason EventReason
}

// Announce gives an Event for each workload on the node that is next, and for each that a node has begun to wait for. It
// gives one on each Node that has become overdue too, for a controller that can power-cycle the host.
func Announce(input Input, announced Announced) (events []Event, _ Announced) {
	workloads := workload.View{View: input.View}
	fresh := Announced{}
	isNew := func(node *cluster.Node, reason EventReason) bool {
		key := announcement{node.Name, node.BootID, reason}
		if !announced[key] {
			fresh[key] = true
		}
		return !announced[key]
	}
	if next := input.Admission.First; next != nil && isNew(next, EventNodeIsNext) {
		events = nextEvents(workloads, next)
	}
	for _, slot := range input.Admission.Followers {
		if next := input.HolderOf(slot); isNew(next, EventNodeIsNext) {
			events = append(events, nextEvents(workloads, next)...)
		}
	}
	for _, candidate := range input.Admission.Queue {
		if node := candidate.Node; input.Admission.Waits[node].Timed && !node.WaitingSince().IsZero() && isNew(node, EventAwaitingPods) {
			for _, awaited := range workloads.AwaitedOn(node, nil) {
				wait := workloads.DescribeWait(node, []workload.Awaited{awaited})
				event := onWorkload(input.State, awaited.Pod, EventAwaitingPods, fmt.Sprintf("Node %s is to be drained. %s", node.Name, wait.Message))
				event.Warning = !awaited.Finishes && awaited.NotBefore.IsZero()
				events = append(events, event)
			}
		}
	}
	for _, name := range input.Turns.Overdue {
		if node, condition := input.Node(name), input.Turns.Conditions[name]; condition.Reason == protocol.Overdue && mayNeedPower(node) && isNew(node, EventOverdue) {
			events = append(events, Event{Node: name, UID: string(node.UID), Warning: true, Reason: EventOverdue, Message: fmt.Sprintf("Turn %s: %s", node.Turn.ID, condition.Message)})
		}
	}
	if len(fresh) == 0 {
		return nil, announced
	}
	maps.Copy(fresh, announced)
	maps.DeleteFunc(fresh, func(key announcement, _ bool) bool {
		node := input.Node(key.node)
		return node == nil || node.BootID != key.boot
	})
	return events, fresh
}

func nextEvents(v workload.View, node *cluster.Node) (events []Event) {
	rules, gaps := v.DrainRules(node), v.Gaps(node)
	var told []types.UID
	for _, pod := range v.PodsOn(node.Name) {
		if !pod.Active || v.Stays(rules, pod) || slices.Contains(told, v.Key(pod)) {
			continue
		}
		told = append(told, v.Key(pod))
		event := onWorkload(v.State, pod, EventNodeIsNext, fmt.Sprintf("Node %s is next to be drained, so pod %s will be moved.", node.Name, pod.Name))
		if at := slices.IndexFunc(gaps, func(gap workload.Gap) bool { return gap.Workload.UID == string(v.Key(pod)) }); at >= 0 {
			event.Warning, event.Message = true, event.Message+" "+gaps[at].String()
		}
		events = append(events, event)
	}
	return events
}

// PodMoved is the Event of a pod that Rota has evicted.
func PodMoved(s *cluster.State, pod *cluster.Pod) Event {
	if pod.Detached() {
		return onWorkload(s, pod, EventPodMoved, fmt.Sprintf("Pod %s was surged, and then evicted from node %s.", pod.Name, pod.Node))
	}
	return onWorkload(s, pod, EventPodMoved, fmt.Sprintf("Pod %s was evicted from node %s.", pod.Name, pod.Node))
}

// PodEvents describes what is wrong with a new version of a pod. before is nil for a pod that this coordinator had not seen.
func PodEvents(before, after *cluster.Pod) []Event {
	text := after.Annotations().Invalid
	if text == "" || before != nil && before.UID == after.UID && before.Annotations().Invalid == text {
		return nil
	}
	return []Event{{On: referenceTo(after), Warning: true, Reason: EventInvalidAnnotation, Message: text}}
}

// onWorkload gives an Event on a pod's workload, or on the pod if it has none.
func onWorkload(s *cluster.State, pod *cluster.Pod, reason EventReason, message string) Event {
	on := referenceTo(pod)
	if owner := s.WorkloadOwner(pod); owner.UID != "" {
		kind, _, _ := strings.Cut(string(owner.Kind), ".")
		on.APIVersion, on.Kind, on.Name, on.UID = owner.APIVersion, kind, owner.Name, owner.UID
	}
	return Event{On: on, Reason: reason, Message: message}
}

func referenceTo(pod *cluster.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// mayNeedPower reports whether a power cycle could help an overdue node. It could only harm a host that is up in its new boot, or that a person works on.
func mayNeedPower(node *cluster.Node) bool {
	return node.Turn.Maintenance == nil && (node.Turn.Phase == protocol.Rebooting || !node.Ready)
}
