package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"

	"github.com/zklock/zklock"
)

// The statuses from 64 to 78 are those of sysexits.h; 124 is timeout's, and the ones above are the shell's.
const (
	exitBusy          = 1
	exitDeclined      = 1
	exitNoMatch       = 1
	exitUsage         = 64
	exitMissing       = 66
	exitUnreachable   = 69
	exitFailure       = 70
	exitLost          = 75
	exitDenied        = 77
	exitMismatch      = 78
	exitOverdue       = 124
	exitCannotExecute = 126
	exitNotFound      = 127
	exitSignalBase    = 128
)

// An exitError ends the program with a status. Its cause, if it has one, is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// withStatus gives err the exit status of its kind, unless it is nil or has one.
func withStatus(err error) error {
	switch _, has := errors.AsType[*exitError](err); {
	case err == nil, has:
		return err
	case errors.Is(err, zklock.ErrLost):
		return &exitError{exitLost, err}
	case errors.Is(err, zklock.ErrInvalidPath), errors.Is(err, zklock.ErrTooLarge):
		return &exitError{exitUsage, err}
	case errors.Is(err, zklock.ErrPermission):
		return &exitError{exitDenied, err}
	case errors.Is(err, zklock.ErrLimitMismatch), errors.Is(err, zklock.ErrInvalidLimit), errors.Is(err, zklock.ErrIncompatible):
		return &exitError{exitMismatch, err}
	case errors.Is(err, zklock.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return &exitError{exitUnreachable, err}
	default:
		return &exitError{exitFailure, err}
	}
}

// startStatus returns the status that a shell gives a command that could not be started.
func startStatus(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotExecute
}
