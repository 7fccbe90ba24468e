package main

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// process is a running client, seen from the runner.
type process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	cancel context.CancelFunc
	done   chan struct{} // closed once it has exited and its reports are recorded
}

func startProcess(config clientConfig, log *os.File, rec *recorder) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	configJSON, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	// A file and not a pipe, so that a report neither wakes the runner nor waits for it.
	reports, err := os.CreateTemp(config.Dir, "reports")
	if err != nil {
		return nil, err
	}
	alive, kill := context.WithCancel(context.Background())
	p := &process{cmd: exec.CommandContext(alive, self, clientCommand, string(configJSON)), cancel: kill, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = reports, log
	p.cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0") // or a later kill would hide the race
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                      // Ctrl-C is for the runner
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		kill()
		return nil, errors.Join(err, reports.Close())
	}

	exited := make(chan struct{})
	var exitErr error
	go func() {
		defer close(exited)
		exitErr = p.cmd.Wait()
		rec.edit(func(h *history.History) {
			h.Exits = append(h.Exits, history.Exit{Client: config.Index, At: history.Now()})
		})
	}()
	go func() {
		defer close(p.done)
		readErr := readReports(&tail{file: reports, complete: exited}, func(report history.Report) { rec.add(config.Index, report) })
		<-exited
		if alive.Err() != nil {
			exitErr = nil
		}
		if err := errors.Join(readErr, exitErr, reports.Close()); err != nil {
			rec.add(config.Index, history.Report{Complaint: fmt.Sprintf("%v; see %s", err, log.Name())})
		}
	}()
	return p, nil
}

// tail reads a file that grows until complete is closed.
type tail struct {
	file     io.ReaderAt
	offset   int64
	complete <-chan struct{}
}

func (t *tail) Read(b []byte) (int, error) {
	for {
		complete := closed(t.complete)
		n, err := t.file.ReadAt(b, t.offset)
		t.offset += int64(n)
		if n > 0 {
			return n, nil
		}
		if complete || !errors.Is(err, io.EOF) {
			return 0, err
		}
		time.Sleep(pollInterval)
	}
}

// readReports ignores a last report that a kill has cut short.
func readReports(reports io.Reader, add func(history.Report)) error {
	decoder := gob.NewDecoder(reports)
	for {
		var report history.Report
		if err := decoder.Decode(&report); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		add(report)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *process) signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

func (p *process) order(order byte) error {
	_, err := p.stdin.Write([]byte{order})
	return err
}

func (p *process) stopWork() error { return p.order(orderStop) }

func (p *process) dismiss() error { return p.stdin.Close() }

// kill sends SIGKILL, unless the process has exited, and waits for it.
func (p *process) kill() {
	p.cancel()
	<-p.done
}
