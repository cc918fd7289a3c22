package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/rota/rota/test/lab"
)

const mebibyte = 1 << 20

// usage is the kernel's account of a process.
type usage struct {
	// These are in MiB. program is the part of rss that maps the executable.
	rss, peakRSS, program float64
	cpuSeconds            float64
}

func usageOf(p *lab.Process) (usage, error) {
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	if err != nil {
		return usage{}, err
	}
	stat, err := process.Stat()
	return usage{float64(status.VmRSS) / mebibyte, float64(status.VmHWM) / mebibyte, float64(status.RssFile) / mebibyte, stat.CPUTime()}, err
}

// idleSeconds is how long the machine's cores have had nothing to do, in all.
func idleSeconds() (float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return stat.CPUTotal.Idle + stat.CPUTotal.Iowait, err
}

// checkMemory refuses a run for which the kernel would kill some process.
func checkMemory(mebibytes float64) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return err
	}
	if available := float64(*info.MemAvailableBytes) / mebibyte; available < mebibytes {
		return fmt.Errorf("it needs %.0f MiB of memory, and %.0f are available; pick other scenarios with RUN=", mebibytes, available)
	}
	return nil
}

func measureAgent(ctx context.Context, b *bench) error {
	binary, err := os.Stat(b.checkout.Path(lab.Agent))
	if err != nil {
		return err
	}
	b.report.figure("Agent binary", mebibytes, float64(binary.Size())/mebibyte, 16)
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 1}}, func(r *rig) error {
		node := r.Nodes[0]
		node.SpareAgent()
		var rss samples
		var last usage
		for turn := 0; turn <= 100; turn++ {
			if last, err = usageOf(node.Agent()); err != nil {
				return err
			}
			rss = append(rss, last.rss)
			if err := r.rollByRota(ctx, r.Nodes); err != nil {
				return err
			}
			if err := r.awaitIdle(ctx); err != nil {
				return err
			}
		}
		b.report.figure("Agent RSS before any turn", mebibytes, rss[0], 18)
		b.report.spread("Agent RSS after turns 21 to 60, in one process", mebibytes, rss[21:61], 18)
		b.report.spread("Agent RSS after turns 61 to 100", mebibytes, rss[61:], 18)
		b.report.figure("Agent RSS at its peak", mebibytes, max(last.peakRSS, slices.Max(rss)), 18)
		return nil
	})
}
