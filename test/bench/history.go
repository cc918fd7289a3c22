package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
)

// measureHistory times the plugin on a history whose pages are all full.
func measureHistory(ctx context.Context, b *bench) error {
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 1}}, func(r *rig) error {
		var size int
		for index := range history.Pages {
			page, err := r.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: history.PageName(index), Labels: map[string]string{protocol.KeyHistory: "true"}},
				BinaryData: map[string][]byte{protocol.HistoryKey: fullPage(index).Encode()},
			}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			size += page.Size()
		}
		b.report.figure("Size of a full history", kibibytes, float64(size)/1024, noTarget)
		for _, command := range []string{"history", "history --summary", "history -o csv", "history -o json", "history -o yaml"} {
			var times, cpu samples
			for range 2*b.rounds + 1 {
				start := time.Now()
				cmd := r.Command(ctx, lab.Plugin, append(strings.Fields(command), "--kubeconfig="+r.Kubeconfig)...)
				out, err := cmd.CombinedOutput()
				if err != nil {
					return fmt.Errorf("%s: %w: %.200s", command, err, out)
				}
				times.addTime(time.Since(start))
				cpu.addTime(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
				if bytes.HasPrefix(out, []byte("warning")) || !bytes.Contains(out, []byte(nodeName(historyNodes-1))) {
					return fmt.Errorf("%s has not read it all: %.200s", command, out)
				}
			}
			b.report.spread("kubectl rota "+command, seconds, times, 1)
			b.report.spread("Its CPU time", seconds, cpu, noTarget)
		}
		return nil
	})
}

const historyNodes = 500

// fullPage is part of a history in which each node has a request and a turn every week.
func fullPage(index int) protocol.HistoryPage {
	const turns, interval = history.PageRecords / 2, 7 * 24 * time.Hour / historyNodes
	began := time.Now().UTC().Add(-history.Pages * turns * interval).Truncate(time.Millisecond)
	page := protocol.HistoryPage{Sequence: index + 1}
	for i := index * turns; i < (index+1)*turns; i++ {
		at, node, week := began.Add(time.Duration(i)*interval), nodeName(i%historyNodes), i/historyNodes
		id, reason := strings.ToLower(rand.Text()[:10]), fmt.Sprintf("weekly patches, change %d", 4000+week)
		page.Actions = append(page.Actions, protocol.ActionRecord{
			ID: "a-" + id, Cluster: "shop-eu", Action: protocol.CommandRequest, Target: node, Reason: reason, By: "alice@example.com", At: at,
		})
		page.Turns = append(page.Turns, protocol.TurnRecord{
			ID: protocol.TurnID("t-" + id), Cluster: "shop-eu", Node: node, Outcome: protocol.OutcomeRebooted, Need: protocol.NeedUpdate, OS: "flatcar",
			From: protocol.Version(fmt.Sprintf("4593.%d.0", week)), To: protocol.Version(fmt.Sprintf("4593.%d.0", week+1)),
			NeededAt: at, StartedAt: at.Add(time.Minute), EndedAt: at.Add(6 * time.Minute), Request: reason, By: "alice@example.com",
		})
	}
	return page
}
