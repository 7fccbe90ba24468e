package main

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// child returns a command that does not outlive ctx or this process.
func child(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...) //nolint:gosec // The programs are named in this package.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

//go:embed drivers/*.java drivers/*.py
var driverSources embed.FS

// A processDriver runs a contender in a long-lived program from drivers/. It writes a line of
// "verb name=value ..." and reads a line of JSON; the verbs are version, open, run, offer and close.
// A program that fails or hangs is killed, and the next call starts another.
type processDriver struct {
	argv []string

	cmd     *exec.Cmd // nil while none is running
	stdin   io.Writer
	replies *bufio.Reader
	warmed  map[lockKind]bool // the kinds that the program has run
}

// newProcessDrivers unpacks the drivers' sources into dir.
func newProcessDrivers(dir string) (map[contender]*processDriver, error) {
	jars := []string{"curator-client", "curator-framework", "curator-recipes", "zookeeper", "zookeeper-jute", "guava", "slf4j-api", "slf4j-nop"}
	for i, jar := range jars {
		jars[i] = filepath.Join(cmp.Or(os.Getenv("CURATOR_JARS"), "/usr/share/java"), jar+".jar")
	}
	return map[contender]*processDriver{
		curator: {argv: []string{"java", "-cp", strings.Join(jars, ":"), filepath.Join(dir, "drivers", "CuratorDriver.java")}},
		kazoo:   {argv: []string{"/usr/bin/python3", filepath.Join(dir, "drivers", "kazoo_driver.py")}},
	}, os.CopyFS(dir, driverSources)
}

type reply struct {
	tally
	Began   []time.Duration `json:"began_ns"`
	Granted []time.Duration `json:"granted_ns"`
	Waits   []time.Duration `json:"waits_ns"`
	Version string          `json:"version"`
	Error   string          `json:"error"`
}

func (d *processDriver) start(ctx context.Context) error {
	cmd := child(context.WithoutCancel(ctx), d.argv[0], d.argv[1:]...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.cmd, d.stdin, d.replies, d.warmed = cmd, stdin, bufio.NewReader(stdout), map[lockKind]bool{}
	return nil
}

func (d *processDriver) stop() {
	if d.cmd != nil {
		kill(d.cmd)
		d.cmd = nil
	}
}

func (d *processDriver) call(ctx context.Context, format string, args ...any) (reply, error) {
	if d.cmd == nil {
		if err := d.start(ctx); err != nil {
			return reply{}, err
		}
	}
	process := d.cmd.Process
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })()

	r, err := d.exchange(fmt.Sprintf(format, args...))
	if err != nil {
		d.stop()
		return reply{}, fmt.Errorf("%s: %w", d.argv[0], errors.Join(context.Cause(ctx), err))
	}
	return r, nil
}

func (d *processDriver) exchange(request string) (r reply, err error) {
	if _, err := fmt.Fprintln(d.stdin, request); err != nil {
		return r, err
	}
	line, err := d.replies.ReadBytes('\n')
	if err != nil {
		return r, fmt.Errorf("ended without a reply: %w", err)
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, err
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

func (d *processDriver) version(ctx context.Context) (string, error) {
	r, err := d.call(ctx, "version")
	return r.Version, err
}

func (d *processDriver) open(ctx context.Context, targets []string, _ string, w workload) error {
	_, err := d.call(ctx, "open targets=%s clients=%d", strings.Join(targets, ";"), w.Clients)
	return err
}

// arguments are those that run and offer have in common.
func arguments(w workload, dir string) string {
	return fmt.Sprintf("dir=%s kind=%s keys=%d limit=%d hold=%d slow_grants=%d slow_hold=%d hold_spin=%d",
		dir, w.Kind, w.Keys, w.Limit, w.Hold, slowGrants, slowHold, holdSpin)
}

// offer writes each call as time:client:key:key..., with semicolons between calls. None may be a read.
func (d *processDriver) offer(ctx context.Context, s schedule) (outcome, error) {
	calls := make([]string, len(s.calls))
	for i, c := range s.calls {
		calls[i] = fmt.Sprintf("%d:%d", c.at, c.client)
		for _, key := range c.keys {
			calls[i] += fmt.Sprintf(":%d", key)
		}
	}
	r, err := d.call(ctx, "offer %s deadline=%d end=%d calls=%s", arguments(s.workload, s.dir), s.Deadline, s.end()+lastHold, strings.Join(calls, ";"))
	return outcome{r.Began, r.Granted, r.Violations}, err
}

func (d *processDriver) run(ctx context.Context, p plan) (tally, error) {
	r, err := d.call(ctx, "run %s workers=%d keying=%s pick=%d read_percent=%d heaviest=%d serial=%d ramp=%d ramp_count=%d stride=%d length=%d",
		arguments(p.workload, p.dir), p.Workers, p.Keying, p.Pick, p.ReadPercent, p.Heaviest, p.serial, p.ramp, p.rampCount(), p.stride(), p.length)
	if err == nil {
		d.warmed[p.Kind] = true
	}
	r.waits = new(histogram)
	for _, wait := range r.Waits {
		r.waits.add(wait)
	}
	return r.tally, err
}

func (d *processDriver) close() {
	if d.cmd == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, _ = d.call(ctx, "close") // A failure kills the program, which closes its connections too.
}
