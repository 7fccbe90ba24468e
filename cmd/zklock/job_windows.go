package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// forwardedSignals end a wait for the lock, and once the command runs reach it as Ctrl-Break.
var forwardedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// A job is a command and what it starts, in a console process group and a job object of their own.
type job struct {
	ended chan int // receives the command's exit status

	group  uint32
	object windows.Handle
}

// startJob starts command. Windows does not suspend jobs, so it has no use for the second argument.
func startJob(command *exec.Cmd, _ func() bool) (*job, error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	j := &job{ended: make(chan int, 1), object: object}
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := command.Start(); err != nil {
		j.close()
		return nil, err
	}
	j.group = uint32(command.Process.Pid)
	var assignErr error
	err = command.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(object, windows.Handle(process))
	})
	// Kill fails for a command that could not be assigned because it had already ended.
	if err = errors.Join(err, assignErr); err != nil && command.Process.Kill() == nil {
		j.close()
		return nil, err
	}
	go func() {
		_ = command.Wait() // the status says it all
		j.ended <- command.ProcessState.ExitCode()
	}()
	return j, nil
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
func (j *job) close() { _ = windows.CloseHandle(j.object) }

func exitWith(status int) { os.Exit(status) }
