// Bench runs the same workloads on zklock and on other lock libraries, against servers that it starts on
// loopback, and writes a report, a chart and the raw samples. Run it on Linux, from this directory:
//
//	go run .                                                  # everything
//	go run . -rows 5x10 -contenders zklock,zk.Lock -servers 1 # one comparison
//
// It needs Debian's zookeeper, libcurator-recipes-java, python3-kazoo, etcd-server and redis-server, and a
// JDK. The exit status is 1 if a sample of zklock failed; a missed target or a peer's failure is only reported.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "[%4.0fs] %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}

func main() {
	c, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	if err := run(c); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// results is everything that a run found.
type results struct {
	Started  time.Time         `json:"started"`
	Elapsed  time.Duration     `json:"elapsed_ns"`
	Machine  machine           `json:"machine"`
	Versions map[string]string `json:"versions"`
	Config   config            `json:"config"`
	Rows     []rowResult       `json:"rows"`
	Probes   []probeResult     `json:"probes"`
	Stopped  string            `json:"stopped_early,omitempty"`
}

func run(c config) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := os.MkdirAll(c.out, 0o750); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "zklock-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	if c.cpuProfile != "" {
		profile, createErr := os.Create(c.cpuProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, profile.Close()) }()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	r := &results{Started: began, Config: c, Versions: moduleVersions()}
	if r.Machine, err = describeMachine(ctx, dir); err != nil {
		return err
	}
	if err = r.measure(ctx, dir); err != nil {
		r.Stopped = err.Error()
	}
	r.Elapsed = time.Since(began)
	if len(r.Rows)+len(r.Probes) == 0 {
		return err
	}
	return errors.Join(err, r.write(c.out), r.ourFailures())
}

func (r *results) measure(ctx context.Context, dir string) error {
	programs, err := newProcessDrivers(dir)
	if err != nil {
		return err
	}
	for _, program := range programs {
		defer program.stop()
	}
	for _, servers := range filter(r.Config.Servers, r.Config.hasWork) {
		s := &stage{config: r.Config, servers: servers, dir: dir, programs: programs, versions: r.Versions}
		if err := r.measureOn(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *results) measureOn(ctx context.Context, s *stage) error {
	rows := r.Config.rowsOn(s.servers)
	var chosen []contender
	for _, row := range rows {
		chosen = append(chosen, r.Config.contendersOf(row)...)
	}
	progress("%s: starting", serversText(s.servers))
	defer s.stop()
	if err := s.start(ctx, chosen); err != nil {
		return err
	}
	s.warm(ctx, zkLock)
	s.warm(ctx, ours)
	for c, program := range s.programs {
		if !slices.Contains(chosen, c) || program.cmd != nil {
			continue
		}
		version, err := program.version(ctx)
		if err != nil {
			return fmt.Errorf("start the driver for %s (Debian's libcurator-recipes-java with a JDK, or python3-kazoo): %w", c, err)
		}
		r.Versions[string(c)] = version
		if c == curator {
			s.warm(ctx, c)
		}
	}

	for _, row := range rows {
		result, err := s.measureRow(ctx, row)
		r.Rows = append(r.Rows, result)
		if err != nil {
			return err
		}
	}
	for _, p := range r.Config.probesOn(s.servers) {
		r.Probes = append(r.Probes, s.measureProbe(ctx, p))
	}
	return context.Cause(ctx)
}

func (r *results) write(dir string) error {
	raw, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	files := map[string]string{"results.json": string(raw) + "\n", "report.md": r.report(), "chart.svg": r.chart()}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	fmt.Print(r.summary(), r.probeTable(), r.failureList())
	progress("wrote report.md, chart.svg and results.json to %s", dir)
	return nil
}

func (r *results) ourFailures() error {
	if n := len(filter(r.failures(), func(f failure) bool { return f.contender.isOurs() })); n > 0 {
		return fmt.Errorf("%d of zklock's samples failed", n)
	}
	return nil
}
