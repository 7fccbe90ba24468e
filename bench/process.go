package main

import (
	"bufio"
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
// "verb name=value ..." and reads a line of JSON; the verbs are version, open, run and close.
// A program that fails or hangs is killed, and the next call starts another.
type processDriver struct {
	argv []string

	cmd     *exec.Cmd // nil while none is running
	stdin   io.Writer
	replies *bufio.Reader
}

// newProcessDrivers unpacks the drivers' sources into dir.
func newProcessDrivers(dir string) (map[contender]*processDriver, error) {
	jars := []string{"curator-client", "curator-framework", "curator-recipes", "zookeeper", "zookeeper-jute", "guava", "slf4j-api", "slf4j-nop"}
	for i, jar := range jars {
		jars[i] = "/usr/share/java/" + jar + ".jar"
	}
	return map[contender]*processDriver{
		curator: {argv: []string{"java", "-cp", strings.Join(jars, ":"), filepath.Join(dir, "drivers", "CuratorDriver.java")}},
		kazoo:   {argv: []string{"/usr/bin/python3", filepath.Join(dir, "drivers", "kazoo_driver.py")}},
	}, os.CopyFS(dir, driverSources)
}

type reply struct {
	tally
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
	d.cmd, d.stdin, d.replies = cmd, stdin, bufio.NewReader(stdout)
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

func (d *processDriver) open(ctx context.Context, servers []string, w workload) error {
	_, err := d.call(ctx, "open servers=%s clients=%d", strings.Join(servers, ","), w.Clients)
	return err
}

func (d *processDriver) run(ctx context.Context, p plan) (tally, error) {
	r, err := d.call(ctx, "run per_client=%d kind=%s keying=%s keys=%d pick=%d limit=%d read_percent=%d hold=%d"+
		" dir=%s serial=%d ramp=%d ramp_count=%d stride=%d length=%d slow_grants=%d slow_hold=%d hold_spin=%d",
		p.PerClient, p.Kind, p.Keying, p.Keys, p.Pick, p.Limit, p.ReadPercent, p.Hold,
		p.dir, p.serial, p.ramp, p.rampCount(), p.stride(), p.length, slowGrants, slowHold, holdSpin)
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
