package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/observe"
	"github.com/rota/rota/test/workload"
)

// finding is one line of the summary.
type finding struct {
	what, seen string
	right      bool
}

func findings(l *lab.Lab, seen observe.History, app workload.App) []finding {
	var all []finding
	reboots := seen.Reboots()
	for _, node := range l.Nodes {
		count, version := reboots[node.Name], node.Host.Version()
		all = append(all, finding{
			"reboots of " + node.Name, fmt.Sprintf("%d, now on %s", count, version),
			count == 1 && version == lab.NextVersion,
		})
	}
	drained := finding{"cordoned and drained first", fmt.Sprintf("all %d", len(seen.Shutdowns())), true}
	if err := seen.CheckDrained(); err != nil {
		drained.seen, drained.right = err.Error(), false
	}
	most := seen.MostOut()
	return append(all,
		drained,
		finding{"most nodes out at once", strconv.Itoa(most), most == 1},
		fewestReady(seen, app),
	)
}

func fewestReady(seen observe.History, app workload.App) finding {
	fewest := seen.FewestReady(app)
	return finding{"fewest ready pods", fmt.Sprintf("%d of %d; the budget wants %d", fewest, app.Replicas, app.MinAvailable), fewest >= int(app.MinAvailable)}
}

func findingsOfBadUpdate(l *lab.Lab, seen observe.History, app workload.App) []finding {
	var reached []string
	for _, node := range l.Nodes {
		if node.Host.Version() == lab.NextVersion {
			reached = append(reached, node.Name)
		}
	}
	whole := finding{"ready pods at the end", fmt.Sprintf("all %d", app.Replicas), true}
	if err := app.CheckReady(l.Context(), l.Client); err != nil {
		whole.seen, whole.right = err.Error(), false
	}
	return []finding{
		{"nodes with the bad update", fmt.Sprintf("%d of %d: %v", len(reached), len(l.Nodes), reached), len(reached) == 1},
		fewestReady(seen, app), whole,
	}
}

// summarise prints the findings, and fails if any is wrong.
func summarise(findings []finding, took time.Duration) (err error) {
	fmt.Println("\nObserved from outside, without asking Rota:")
	for _, f := range findings {
		verdict := "ok"
		if !f.right {
			verdict, err = "WRONG", errors.New("the roll broke a promise: see WRONG in the summary")
		}
		fmt.Printf("  %-5s  %-27s %s\n", verdict, f.what, f.seen)
	}
	fmt.Printf("  %-5s  %-27s %s\n", "", "time taken", took.Round(time.Second))
	return err
}
