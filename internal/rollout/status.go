package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// describe fills in the status from what the decision found.
func (d *decider) describe() {
	status := protocol.Status{
		Paused:     d.Policy.Paused || d.leaseWish(protocol.KeyPaused).Set,
		Obstacles:  d.stops,
		Blocked:    d.blockedVersions,
		Checkpoint: d.books.Roll.Checkpoint,
		Nodes:      make([]protocol.NodeStatus, 0, len(d.standing)),
	}
	for name, obstacle := range d.standing {
		status.Nodes = append(status.Nodes, d.describeNode(name, obstacle))
	}
	slices.SortFunc(status.Nodes, func(a, b protocol.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	fleet, behind := d.fleetVersions(status.Nodes), map[protocol.Release]bool{}
	for i, node := range status.Nodes {
		running := protocol.Release{OS: node.OS, Version: node.Version}
		if _, known := behind[running]; !known {
			behind[running] = node.Version.Before(fleet[node.OS])
		}
		if behind[running] {
			status.Nodes[i].Behind = fleet[node.OS]
		}
		if behind[running] && node.Reason == protocol.UpToDate {
			status.Nodes[i].Message = behindTheRest(node.Version, fleet[node.OS])
		}
	}
	status.Summary = summarize(status)
	d.out.Status = status
}

func (d *decider) describeNode(name string, obstacle protocol.Obstacle) protocol.NodeStatus {
	status := protocol.NodeStatus{Name: name, Phase: protocol.Idle, Reason: obstacle.Reason, Message: obstacle.Message}
	if node := d.Node(name); node != nil {
		status.WantsTurn = wantsTurn(node)
		if report := node.Report; report != nil {
			status.OS, status.Version, status.Staged = report.OS, report.Version, report.Staged
		}
		if record := node.Turn; record != nil && record.Phase != protocol.Done {
			status.Phase, status.Turn, status.Since, status.WantsTurn = record.Phase, record.ID, record.Since(), true
		}
	}
	if at := slices.IndexFunc(d.lost, func(s protocol.Slot) bool { return s.Node == name }); at >= 0 {
		status.Turn, status.WantsTurn = d.lost[at].Turn, true
	}
	return status
}

func summarize(status protocol.Status) string {
	var active []string
	var waiting, behind, unknown int
	for _, node := range status.Nodes {
		switch {
		case node.Phase != protocol.Idle && node.Reason == protocol.InProgress:
			active = append(active, fmt.Sprintf("%s is %s", node.Name, node.Phase))
		case node.Phase != protocol.Idle:
			active = append(active, fmt.Sprintf("%s is %s (%s)", node.Name, node.Phase, node.Reason))
		case node.WantsTurn:
			waiting++
		case node.Behind != "":
			behind++
		case node.Reason != protocol.UpToDate:
			unknown++
		}
	}
	switch {
	case len(status.Obstacles) > 0:
		return status.Obstacles[0].Message
	case len(status.Nodes) == 0:
		return "No node is managed; label one " + protocol.KeyManaged + "=true."
	case len(active) > 0:
		return fmt.Sprintf("%s; %s waiting.", list(active), count(waiting, "node"))
	case waiting > 0:
		return count(waiting, "node") + " waiting for a turn."
	case behind > 0:
		return fmt.Sprintf("No node wants a turn; %s of %d behind the rest.", count(behind, "node"), len(status.Nodes))
	case unknown > 0:
		return fmt.Sprintf("No node wants a turn; %s of %d not known to be up to date.", count(unknown, "node"), len(status.Nodes))
	}
	return count(len(status.Nodes), "node") + " up to date."
}
