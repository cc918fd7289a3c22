// Command bench measures Rota from outside, on a real control plane with
// stand-in hosts. docs/performance.md describes each figure.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/rota/rota/test/lab"
)

// patience bounds one scenario.
const patience = 40 * time.Minute

type scenario struct {
	name string
	run  func(context.Context, *bench) error
}

// bench is what the scenarios share.
type bench struct {
	checkout lab.Checkout
	// rounds is how often each contender runs.
	rounds int
	report report
}

func main() {
	pick := pflag.String("run", "", "run only the scenarios that match this `regexp`")
	rounds := pflag.Int("rounds", 3, "how often each contender runs")
	pflag.Parse()
	klog.SetLogger(logr.Discard()) // a stand-in kubelet that shuts down cuts its requests short
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *pick, *rounds)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func scenarios() []scenario {
	all := []scenario{
		{"latency", measureLatency},
		{"roll", measureRoll},
		{"drain", measureDrain},
		{"disruption", measureDisruption},
		{"requests", measureRequests},
		{"pause", measurePause},
		{"agent", measureAgent},
		{"history", measureHistory},
	}
	for _, size := range []int{50, 500, 5000} {
		all = append(all, scenario{"scale-" + strconv.Itoa(size), func(ctx context.Context, b *bench) error { return measureScale(ctx, b, size) }})
	}
	return all
}

func run(ctx context.Context, pick string, rounds int) error {
	wanted, err := regexp.Compile(pick)
	if err != nil {
		return fmt.Errorf("--run: %w", err)
	}
	if rounds < 1 {
		return errors.New("--rounds must be 1 or more")
	}
	var picked []scenario
	var names []string
	for _, s := range scenarios() {
		if names = append(names, s.name); wanted.MatchString(s.name) {
			picked = append(picked, s)
		}
	}
	if len(picked) == 0 {
		return fmt.Errorf("--run %q matches none of %v", pick, names)
	}
	b := &bench{rounds: rounds}
	if b.checkout, err = lab.Build(ctx); err != nil {
		return err
	}
	fmt.Printf("%d cores. Figures are medians, with the least and the most in brackets.\n", runtime.NumCPU())
	for _, s := range picked {
		fmt.Printf("\n%s\n", s.name)
		bounded, cancel := context.WithTimeout(ctx, patience)
		err := s.run(bounded, b)
		cancel()
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	fmt.Printf("\n%d of %d targets met.\n", b.report.met, b.report.targets)
	return nil
}
