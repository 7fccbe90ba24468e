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
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zklock/zklock/chaos/internal/history"
	"github.com/zklock/zklock/chaos/internal/store"
)

// process is a running client, seen from the runner.
type process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	cancel context.CancelFunc
	done   chan struct{} // closed once it has exited, its reports are recorded and its requests to the store are done
}

func startProcess(config clientConfig, log *os.File, s *store.Store, rec *recorder) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	configJSON, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = far.Close() }() // The client has its own copy.

	alive, kill := context.WithCancel(context.Background())
	p := &process{cmd: exec.CommandContext(alive, self, clientCommand, string(configJSON)), cancel: kill, done: make(chan struct{})}
	p.cmd.Stderr, p.cmd.ExtraFiles = log, []*os.File{far}
	p.cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0") // or a later kill would hide the race
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                      // Ctrl-C is for the runner
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		kill()
		return nil, errors.Join(err, near.Close())
	}
	p.stdin = stdin
	go func() {
		defer close(p.done)
		var serving sync.WaitGroup
		var serveErr error
		serving.Go(func() { serveErr = s.Serve(near) })
		readErr := readReports(stdout, func(report history.Report) { rec.add(config.Index, report) })
		exitErr := p.cmd.Wait()
		serving.Wait()
		if err := errors.Join(readErr, exitErr, serveErr); err != nil && alive.Err() == nil {
			rec.add(config.Index, history.Report{Complaint: fmt.Sprintf("%v; see %s", err, log.Name())})
		}
	}()
	return p, nil
}

// socketPair holds off forks, so that a server started meanwhile does not inherit an end.
func socketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
	}
	return os.NewFile(uintptr(fds[0]), "store"), os.NewFile(uintptr(fds[1]), "store"), nil
}

func readReports(pipe io.Reader, add func(history.Report)) error {
	decoder := gob.NewDecoder(pipe)
	for {
		var report history.Report
		if err := decoder.Decode(&report); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		add(report)
	}
}

func (p *process) signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

func (p *process) stopWork() error {
	_, err := p.stdin.Write([]byte{'\n'})
	return err
}

func (p *process) dismiss() error { return p.stdin.Close() }

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// kill sends SIGKILL, unless the process has exited, and waits for it.
func (p *process) kill() {
	p.cancel()
	<-p.done
}
