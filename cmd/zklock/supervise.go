package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/zklock/zklock"
)

// groupPollInterval is how often to look for the end of a process group, which no event announces.
const groupPollInterval = 5 * time.Millisecond

// killDelay returns the time from TERM to KILL after a loss. A holder is told an eighth of the
// session timeout before a rival can enter. KILL is due within half of that, timer latency
// included, and the other half is for dying.
func killDelay(sessionTimeout time.Duration) time.Duration { return sessionTimeout / 20 }

// supervise runs command under held, and returns its exit status once the lock may be released:
// when the command has ended and, if its group was sent TERM, the rest of the group has too.
// It prints nothing meanwhile, since a blocked write would hold back the KILL.
func supervise(command *exec.Cmd, held *zklock.Hold, signals <-chan os.Signal, killAfter time.Duration) error {
	if err := held.Err(); err != nil {
		return err
	}
	job, err := startJob(command, func() bool { return held.Err() == nil })
	if err != nil {
		return startError(err)
	}
	defer job.close()

	var (
		result        exitError
		ended, told   bool
		kill, poll    <-chan time.Time
		lost, revoked = held.Context().Done(), held.Revoked()
	)
	for !ended || (told || held.Err() != nil) && job.alive() {
		select {
		case result.status = <-job.ended:
			ended, poll = true, time.Tick(groupPollInterval)
		case sig := <-signals:
			told = told || sig == syscall.SIGTERM
			job.signal(sig)
		case <-revoked:
			told, revoked = true, nil
			result.cause = errors.New("the lock was revoked, so the command was sent TERM")
			job.signal(syscall.SIGTERM)
		case <-lost:
			lost, kill = nil, time.After(killAfter)
			job.signal(syscall.SIGTERM)
		case <-kill:
			job.signal(syscall.SIGKILL)
		case <-poll:
		}
	}
	return &result
}
