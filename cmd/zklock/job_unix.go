//go:build unix

package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// forwardedSignals end a wait for the lock, and once the command runs go to it.
// They include those that would crash a Go program and leave its lock taken.
var forwardedSignals = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGXCPU,
	unix.SIGABRT, unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS,
}

func init() {
	for _, name := range []string{"SIGSTKFLT", "SIGEMT"} { // each system has one of these
		if sig := unix.SignalNum(name); sig != 0 {
			forwardedSignals = append(forwardedSignals, sig)
		}
	}
}

// A job is a command and what it starts, below a keeper. To the command's process group
// zklock plays the part of a shell: it lends it the terminal, and passes on stops.
type job struct {
	ended chan ending // receives the end of the command itself

	keeper      *keeper
	family      family
	mayRun      func() bool
	interrupted atomic.Bool // zklock itself has sent INT
	over        atomic.Bool // the command itself has ended
	alone       atomic.Bool // nothing is left below the keeper
	controlling sync.WaitGroup

	mu    sync.Mutex // keeps zklock from stopping itself halfway through sending a signal
	woken bool       // signal has continued the command, so the next report of a stop may be out of date

	// These belong to the control goroutine until it ends.
	terminal    *terminal
	hadTerminal bool // when the command ended
	suspended   bool
	fate        unix.WaitStatus
}

// startJob starts c. A stopped job is continued only if mayRun reports true.
func startJob(c command, mayRun func() bool) (*job, error) {
	j := &job{ended: make(chan ending, 1), mayRun: mayRun, terminal: openTerminal()}
	jobControl := catch(unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH)
	var err error
	if j.keeper, err = startKeeper(c.env); err != nil {
		return nil, fmt.Errorf("starting the command's keeper: %w", err)
	}
	// Only now, or the command would inherit it: zklock must not be stopped for using the
	// terminal from the background, because it could then neither keep the lock nor kill.
	signal.Ignore(unix.SIGTTIN, unix.SIGTTOU)

	group, err := j.keeper.start(order{Argv: c.words(), Foreground: j.terminal.beginLoan()})
	if err != nil {
		j.keeper.dismiss()
		j.terminal.takeBack()
		return nil, err
	}
	j.family = family{j.keeper.process.Process.Pid, group}
	reports := make(chan report)
	j.controlling.Go(func() { j.listen(reports) })
	j.controlling.Go(func() { j.control(reports, jobControl) })
	return j, nil
}

// signal sends TERM and KILL to the whole family, and so any signal once the command has ended.
// The others go to its group, as a terminal's would.
func (j *job) signal(sig os.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	number := signalNumber(sig)
	if number == unix.SIGINT {
		j.interrupted.Store(true)
	}
	send := func(sig syscall.Signal) { j.family.signalGroup(sig) }
	if number == unix.SIGTERM || number == unix.SIGKILL || j.over.Load() {
		send = j.family.signal
	}
	send(number)
	if asksToEnd(sig) && j.mayRun() {
		send(unix.SIGCONT) // a stopped process acts on no other signal
		j.woken = true
	}
}

// alive reports whether any of the family is left.
func (j *job) alive() bool {
	if runtime.GOOS == "linux" {
		return !j.alone.Load()
	}
	return j.family.signalGroup(0)
}

// close takes the terminal back and lets go of whatever the command left running.
func (j *job) close() {
	j.keeper.dismiss()
	j.controlling.Wait()
	j.terminal.takeBack()
	if !j.hadTerminal || !j.fate.Signaled() {
		return
	}
	j.terminal.restoreModes()
	if j.fate.Signal() == unix.SIGINT && !j.interrupted.Load() {
		// Ctrl-C reached the command's group alone, but was meant for a calling script too.
		_ = unix.Kill(0, unix.SIGINT)
	}
}

// listen passes on the keeper's reports until it has gone.
func (j *job) listen(reports chan<- report) {
	defer close(reports)
	for {
		var r report
		if j.keeper.reports.Decode(&r) != nil {
			return
		}
		reports <- r
	}
}

func (j *job) control(reports <-chan report, jobControl chan os.Signal) {
	for {
		select {
		case r, open := <-reports:
			switch {
			case !open:
				j.keeperGone()
				return
			case r.Alone:
				j.alone.Store(true)
			case r.Status.Stopped():
				j.stopped(r.Status.StopSignal(), jobControl)
			default:
				j.end(r.Status)
			}
		case sig := <-jobControl:
			if sig == unix.SIGCONT {
				j.resume()
			} else {
				j.family.signalGroup(signalNumber(sig))
			}
		}
	}
}

// keeperGone ends a command whose keeper was killed, since nobody could tell of its end.
func (j *job) keeperGone() {
	j.alone.Store(true)
	if !j.over.Load() {
		j.family.signalGroup(unix.SIGKILL)
		j.end(unix.WaitStatus(unix.SIGKILL))
	}
}

// end acts on the end of the command itself.
func (j *job) end(status unix.WaitStatus) {
	j.fate, j.hadTerminal = status, j.terminal.lent
	j.over.Store(true)
	if !j.family.signalGroup(0) {
		j.terminal.takeBack() // so that Ctrl-C reaches someone while the rest of the family ends
	}
	if sig := status.Signal(); status.Signaled() {
		j.ended <- ending{status: exitSignalBase + int(sig), killer: sig}
	} else {
		j.ended <- ending{status: status.ExitStatus()}
	}
}

// stopped acts on the command's having been stopped by sig.
func (j *job) stopped(sig syscall.Signal, jobControl chan<- os.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	woken := j.woken
	j.woken = false
	wantsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	j.terminal.wanted = j.terminal.wanted || wantsTerminal
	switch {
	case !j.terminal.exists(), sig == unix.SIGSTOP && !j.terminal.lent:
		// Not job control: whoever stopped the command will continue it, and the lock is kept.
	case wantsTerminal && (woken || j.terminal.inForeground()):
		j.resume() // if it still cannot have the terminal, it stops again
	case underJobControl():
		j.suspend(jobControl)
	case !wantsTerminal:
		j.resume() // no shell could ever type "fg"
	}
}

// suspend stops the job and then zklock's own group, so that the shell above sees a stopped job.
func (j *job) suspend(jobControl chan<- os.Signal) {
	j.suspended = true
	j.family.signal(unix.SIGSTOP) // a member that ignores or misses TSTP must not run on while the lease runs out
	j.terminal.takeBack()
	signal.Ignore(unix.SIGTSTP)
	_ = unix.Kill(0, unix.SIGTSTP)
	signal.Notify(jobControl, unix.SIGTSTP)
	_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // once Go has caught TSTP, it cannot stop a process again
}

func (j *job) resume() {
	switch {
	case j.mayRun():
		j.suspended = false
		j.terminal.lend(j.family.group)
		j.family.signal(unix.SIGCONT)
	case j.suspended: // someone else may hold the lock by now: not even a TERM handler may run
		j.family.signal(unix.SIGKILL)
	}
}

// signalName returns a name such as "KILL".
func signalName(sig syscall.Signal) string {
	if name, known := strings.CutPrefix(unix.SignalName(sig), "SIG"); known {
		return name
	}
	return sig.String()
}
