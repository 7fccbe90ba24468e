package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// forwardedSignals end a wait for the lock, and once the command runs reach it as Ctrl-Break.
var forwardedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// resumeProcess does without the handle of the first thread, which package exec keeps to itself.
var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// A job is a command and what it starts, in a console process group and a job object of their own.
// Windows kills them when the object's one handle closes, and so when zklock dies.
type job struct {
	ended chan ending // receives the end of the command itself

	group  uint32
	object windows.Handle
}

// startJob starts c. Windows does not suspend jobs, so it has no use for the second argument.
func startJob(c command, _ func() bool) (*job, error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	j := &job{ended: make(chan ending, 1), object: object}
	process := c.prepare()
	if err := process.Start(); err != nil {
		j.close()
		return nil, &exitError{startStatus(err), err}
	}
	if err := j.admit(process.Process); err != nil {
		j.close()
		return nil, errors.Join(fmt.Errorf("tying the command's life to zklock's: %w", err), process.Process.Kill())
	}
	j.group = uint32(process.Process.Pid)
	go func() {
		_ = process.Wait() // the status says it all
		j.ended <- ending{status: process.ProcessState.ExitCode()}
	}()
	return j, nil
}

// prepare returns a process that starts suspended, so that it can start no other outside the job object.
func (c command) prepare() *exec.Cmd {
	attr := &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED}
	argv := c.argv
	if c.script { // cmd.exe has quoting rules of its own
		argv = []string{cmp.Or(os.Getenv("COMSPEC"), "cmd.exe")}
		attr.CmdLine = syscall.EscapeArg(argv[0]) + ` /s /c "` + c.argv[0] + `"`
	}
	process := exec.Command(argv[0], argv[1:]...)
	if errors.Is(process.Err, exec.ErrDot) {
		process.Err = nil // the shell, too, looks in the current directory
	}
	process.Stdin, process.Stdout, process.Stderr = os.Stdin, os.Stdout, os.Stderr
	process.Env, process.SysProcAttr = c.env, attr
	return process
}

// admit puts the suspended process in the job object, and lets it run.
func (j *job) admit(process *os.Process) error {
	err := j.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
	if err != nil {
		return err
	}
	handleErr := process.WithHandle(func(handle uintptr) {
		if err = windows.AssignProcessToJobObject(j.object, windows.Handle(handle)); err != nil {
			return
		}
		if status, _, _ := resumeProcess.Call(handle); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	return errors.Join(handleErr, err)
}

func (j *job) setLimits(flags uint32) error {
	// On the heap and pinned, since the call takes its address as a number.
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	var pinner runtime.Pinner
	pinner.Pin(limits)
	defer pinner.Unpin()
	limits.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(j.object, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	return err
}

// signal ends the job for KILL, and sends it Ctrl-Break for anything else.
func (j *job) signal(sig os.Signal) {
	if sig == syscall.SIGKILL {
		_ = windows.TerminateJobObject(j.object, exitLost)
		return
	}
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, j.group)
}

// alive reports whether any process of the job is left.
func (j *job) alive() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _            uint32
		activeProcesses uint32
		_               uint32
	}
	err := windows.QueryInformationJobObject(j.object, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.activeProcesses > 0
}

// close lets go of whatever the command left running.
func (j *job) close() {
	_ = j.setLimits(0)
	_ = windows.CloseHandle(j.object)
}

// becomeKeeper does nothing: here the job object does a keeper's work.
func becomeKeeper() {}

func signalName(sig syscall.Signal) string { return sig.String() }

func exitWith(status int) { os.Exit(status) }
