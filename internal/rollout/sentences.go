package rollout

// The sentences of status: here those about the whole cluster, and beside this
// file those about a waiting node and about a turn. Each names the object in the
// way and what to do about it, and holds no running time, which would rewrite
// the status every second.

import (
	"fmt"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

func say(reason protocol.Reason, format string, args ...any) protocol.Condition {
	return protocol.Condition{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// list names the first few.
func list(items []string) string {
	const most = 3
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// clause turns a sentence, or an error, into the middle of another.
func clause(text string) string {
	return strings.TrimSuffix(protocol.CleanTo(text, 2*protocol.MaxText), ".")
}

func releaseCommand(node string) string { return "`kubectl rota release " + node + "`" }

// until gives an obstacle the time at which it ends by itself.
func until(end time.Time, obstacle protocol.Condition) protocol.Condition {
	obstacle.Until = end.UTC()
	return obstacle
}

func invalidConfig(namespace string, err error) protocol.Condition {
	return say(protocol.InvalidConfig, "No node gets a turn until the policy in ConfigMap %s/%s is put right: %s.",
		namespace, protocol.ConfigMapName, clause(err.Error()))
}

func missingPermission(program string, missing []string) protocol.Condition {
	return say(protocol.MissingPermission, "The %s may not %s; apply Rota's manifests again, or grant that to its service account.", program, list(missing))
}

func apiUnavailable(err error) protocol.Condition {
	return say(protocol.APIUnavailable, "Nothing goes forward while the coordinator cannot %s; it keeps trying, so check the API server.", clause(err.Error()))
}

func requestFailing(err error) protocol.Condition {
	return say(protocol.RequestFailing, "The coordinator's next step keeps failing (%s); it keeps trying, so remove what refuses it.", clause(err.Error()))
}

func pausedByPolicy(namespace string) protocol.Condition {
	return say(protocol.Paused, "The policy says `paused: true`; change that in ConfigMap %s/%s to go on.", namespace, protocol.ConfigMapName)
}

func pausedByPerson(why string) protocol.Condition {
	return say(protocol.Paused, "Rota is paused%s; go on with `kubectl rota resume`.", protocol.Parenthesize(why))
}

func leaseMissing(namespace string) protocol.Condition {
	return say(protocol.InvalidState, "Lease %s/%s is missing; the coordinator is making it anew, and its log says why if that lasts.", namespace, protocol.RebootLease)
}

func unreadableLease(namespace string, err error) protocol.Condition {
	return say(protocol.InvalidState, "Lease %s/%s cannot be read (%s); run the release of Rota that wrote it, or delete it to have it rebuilt.",
		namespace, protocol.RebootLease, clause(err.Error()))
}

func unreadableTurn(node string, err error) protocol.Condition {
	return say(protocol.InvalidState, "The annotation %s of node %s cannot be read (%s); run the release of Rota that wrote it, or remove it once the node is well.",
		protocol.KeyTurn, node, clause(err.Error()))
}

func controlPlaneUnhealthy(ailment string) protocol.Condition {
	return say(protocol.ClusterUnhealthy, "Control-plane node %s; put that right first.", ailment)
}

func workersUnhealthy(ailments []string, tolerated int) protocol.Condition {
	return say(protocol.ClusterUnhealthy, "Node %s; put that right, or raise tolerateUnavailable, which allows %s.", list(ailments), count(tolerated, "node"))
}

func gateFailing(cause error) protocol.Condition {
	return say(protocol.GateFailing, "A gate is closed: %s; put that right, or change gates.prometheus.", clause(cause.Error()))
}

func awaitingApproval(checkpoint protocol.Checkpoint) protocol.Condition {
	return say(protocol.AwaitingApproval, "The roll has stopped at checkpoint %s, after %s; look at that node, then run `kubectl rota approve`.", checkpoint.Name, checkpoint.After)
}

func outsideWindow(opens time.Time) protocol.Condition {
	return until(opens, say(protocol.OutsideWindow, "Windows and blackouts allow no turn until %s; to go sooner, annotate the node %s=true.",
		opens.Format("Mon 2006-01-02 15:04 MST"), protocol.KeyUrgent))
}

func noWindow() protocol.Condition {
	return say(protocol.OutsideWindow, "The blackouts leave no window open for years; change them in the policy.")
}
