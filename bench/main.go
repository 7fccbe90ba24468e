// Bench runs the same workloads on zklock and on other lock libraries, against servers that it starts on this
// machine, and writes a report, a chart and the raw samples. Run it on Linux, from this directory:
//
//	go run .                                      # everything
//	go run . -rows sale -loads 4                  # one comparison
//	go run . -rows sale -contenders zklock -merge # again, into the earlier results
//
// It needs Debian's zookeeper, libcurator-recipes-java, python3-kazoo, etcd-server and redis-server, and a
// JDK. The exit status is 1 if a sample of zklock failed; a peer's failure is only reported.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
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

func run(c config) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &results{Versions: map[string]string{}}
	if c.merge {
		if r, err = readResults(c.out); err != nil {
			return err
		}
	}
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

	maps.Copy(r.Versions, moduleVersions())
	if r.Machine, err = describeMachine(ctx, dir); err != nil {
		return err
	}
	record := runRecord{Started: began, Config: c}
	if err = r.measure(ctx, c, dir); err != nil {
		record.Stopped = err.Error()
	}
	record.Elapsed = time.Since(began)
	r.Runs = append(r.Runs, record)
	if len(r.Rows)+len(r.Probes) == 0 {
		return err
	}
	fmt.Print(r.summary(), r.failureList())
	if writeErr := r.write(c.out); writeErr != nil {
		return errors.Join(err, writeErr)
	}
	progress("wrote report.md, performance.svg and results.json to %s", c.out)
	return errors.Join(err, r.ourFailures())
}

func (r *results) measure(ctx context.Context, c config, dir string) error {
	programs, err := newProcessDrivers(dir)
	if err != nil {
		return err
	}
	for _, program := range programs {
		defer program.stop()
	}
	for _, p := range filter(c.Profiles, c.hasWork) {
		if err := r.measureOn(ctx, &stage{config: c, profile: p, dir: dir, programs: programs, versions: r.Versions}); err != nil {
			return err
		}
	}
	return nil
}

func (r *results) measureOn(ctx context.Context, s *stage) (err error) {
	rows := s.config.rowsOn(s.profile)
	var chosen []contender
	for _, row := range rows {
		chosen = append(chosen, s.config.contendersOf(row)...)
	}
	progress("%s: starting", s.profile)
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
	if s.profile == threeZones {
		if r.RoundTrips, err = s.zookeeper.timeRoundTrips(ctx); err != nil {
			return err
		}
		progress("%s: a read takes %s within a zone and %s across", s.profile, duration(r.RoundTrips.Within), duration(r.RoundTrips.Across))
	}

	for _, row := range rows {
		if ctx.Err() == nil {
			s.measureRow(ctx, row, r.open(s.profile, row))
		}
	}
	for _, p := range s.config.probesOn(s.profile) {
		if result := s.measureProbe(ctx, p); ctx.Err() == nil {
			r.putProbe(result)
		}
	}
	return context.Cause(ctx)
}
