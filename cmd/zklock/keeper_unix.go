//go:build unix

package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keeperArg, followed by a socket's descriptor, makes this program a keeper.
const keeperArg = "__keeper"

// An order is what zklock tells its keeper: first what to start, and at last, empty, to leave.
type order struct {
	Argv       []string
	Foreground bool // the command is to have the terminal
}

// A report is what a keeper tells zklock.
type report struct {
	Group   int    // the command has started, and leads this group
	Failure string // or it could not be started, which Exit is the status for
	Exit    int

	Alone  bool            // later: the keeper has no children left
	Status unix.WaitStatus // or else the command has stopped or ended
}

// A keeper is a second zklock process, between the first and the command. Where the system allows,
// it adopts the command's orphans, so that all that the command starts stays below it. It outlives
// a zklock that is killed or crashes, and then kills them.
type keeper struct {
	process *exec.Cmd
	orders  *gob.Encoder
	reports *gob.Decoder
}

// startKeeper starts a keeper, whose command will have env.
func startKeeper(env []string) (*keeper, error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	// The far end is inherited under its own number. ExtraFiles would put it
	// over descriptor 3, which the caller may have opened for the command.
	defer unix.Close(ends[1])
	unix.CloseOnExec(ends[0])
	socket := os.NewFile(uintptr(ends[0]), "keeper")
	process := &exec.Cmd{
		Path: self, Args: []string{"zklock", keeperArg, strconv.Itoa(ends[1])}, Env: env,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // out of reach of a KILL to zklock's group
	}
	if err := process.Start(); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &keeper{process, gob.NewEncoder(socket), gob.NewDecoder(socket)}, nil
}

func ownExecutable() (string, error) {
	const running = "/proc/self/exe" // still this program if an upgrade replaced the file during the wait
	if _, err := os.Stat(running); err == nil {
		return running, nil
	}
	if path, err := os.Executable(); err == nil {
		return path, nil
	}
	return exec.LookPath(os.Args[0])
}

// start has the keeper start the command, and returns the command's process group.
func (k *keeper) start(o order) (group int, err error) {
	var r report
	if err = k.orders.Encode(o); err == nil {
		err = k.reports.Decode(&r)
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("the process that starts the command has died: %w", err)
	case r.Failure != "":
		return 0, &exitError{r.Exit, errors.New(r.Failure)}
	}
	return r.Group, nil
}

// dismiss ends the keeper, and spares what is left below it.
func (k *keeper) dismiss() {
	_ = k.orders.Encode(order{}) // each of these fails only if it has gone already
	_ = k.process.Process.Signal(unix.SIGCONT)
	_ = k.process.Wait()
}

// becomeKeeper does a keeper's work and exits, if this process was started as one.
func becomeKeeper() {
	if len(os.Args) != 3 || os.Args[1] != keeperArg {
		return
	}
	if fd, err := strconv.Atoi(os.Args[2]); err == nil {
		unix.CloseOnExec(fd)
		keep(os.NewFile(uintptr(fd), "zklock"))
		os.Exit(0)
	}
}

// keep serves the zklock at the other end of socket. A report that cannot be sent
// is dropped, since the end of the orders tells of zklock's death too.
func keep(socket *os.File) {
	zklock, orders, reports := os.Getppid(), gob.NewDecoder(socket), gob.NewEncoder(socket)
	signals, children := catch(forwardedSignals...), make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)

	var first order
	if orders.Decode(&first) != nil || len(first.Argv) == 0 {
		return
	}
	group, untie, err := startTied(first)
	if err != nil {
		_ = reports.Encode(report{Failure: err.Error(), Exit: startStatus(err)})
		return
	}
	_ = reports.Encode(report{Group: group})

	last := make(chan error)
	go func() { last <- orders.Decode(new(order)) }()
	for {
		select {
		case <-children:
			reap(group, reports)
		case sig := <-signals: // meant for zklock, as in "kill $PPID"
			if os.Getppid() == zklock {
				_ = unix.Kill(zklock, signalNumber(sig))
			}
		case err := <-last:
			if err == nil {
				untie()
				return
			}
			for all := (family{os.Getpid(), group}); ; time.Sleep(jobPollInterval) {
				if all.signal(unix.SIGKILL); reap(group, reports) {
					return
				}
			}
		}
	}
}

// reap collects the children that have ended, adopted ones too, and reports the command's changes.
func reap(command int, reports *gob.Encoder) (alone bool) {
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil); {
		case errors.Is(err, unix.ECHILD):
			_ = reports.Encode(report{Alone: true})
			return true
		case pid == 0:
			return false
		case pid == command:
			_ = reports.Encode(report{Status: status})
		}
	}
}
