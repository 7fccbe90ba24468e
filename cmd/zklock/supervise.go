package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/zklock/zklock"
)

// jobPollInterval is how often to look for the end of what a command started, and to repeat KILL.
const jobPollInterval = 10 * time.Millisecond

// killDelay returns the time from TERM to KILL after a loss. A holder is told an eighth of the
// session timeout before a rival can enter. KILL is due within half of that, timer latency
// included, and the other half is for dying.
func killDelay(sessionTimeout time.Duration) time.Duration { return sessionTimeout / 20 }

// An ending is how a command ended.
type ending struct {
	status int
	killer syscall.Signal // 0 if it exited
}

// A supervisor runs a command under a hold, and releases the hold.
type supervisor struct {
	held             *zklock.Hold
	signals          <-chan os.Signal
	killAfter        time.Duration
	minHold, maxHold time.Duration

	// Messages go out on goroutines of their own, since a blocked write would hold back the KILL.
	messages  sync.WaitGroup
	dismissed bool // someone has asked zklock to end or to let go, which overrides minHold
	overdue   bool // maxHold has passed
}

// run returns the exit status, once the lock is released.
func (s *supervisor) run(c command) error {
	defer s.messages.Wait()
	earliest := time.After(s.minHold)
	end, err := s.attend(c)
	lingered := err == nil && s.minHold > 0 && s.held.Err() == nil && s.linger(earliest)

	switch lost := s.held.Unlock(); {
	case lost != nil && lingered:
		return &exitError{end.status, fmt.Errorf("the command had ended, but --min-hold was cut short: %w", lost)}
	case errors.Is(lost, zklock.ErrLost) && end.killer != 0:
		return fmt.Errorf("%w; the command was killed by %s", lost, signalName(end.killer))
	case lost != nil:
		return lost
	case err != nil:
		return err
	case s.overdue:
		return &exitError{exitOverdue, end.obituary()}
	}
	return &exitError{end.status, end.obituary()}
}

// obituary says what killed the command, if anything did. Like a shell it passes over
// Ctrl-C and a closed pipe, which are how people stop a command on purpose.
func (e ending) obituary() error {
	if e.killer == 0 || e.killer == syscall.SIGINT || e.killer == syscall.SIGPIPE {
		return nil
	}
	return fmt.Errorf("the command was killed by %s", signalName(e.killer))
}

// attend runs c until the lock may be released: when it has ended and, unless it did so
// of its own accord, all that it started has too.
func (s *supervisor) attend(c command) (end ending, err error) {
	if err := s.held.Err(); err != nil {
		return end, err
	}
	job, err := startJob(c, func() bool { return s.held.Err() == nil })
	if err != nil {
		return end, err
	}
	defer job.close()

	var (
		ended, told, killing bool
		kill, poll           <-chan time.Time
		lost, revoked        = s.held.Context().Done(), s.held.Revoked()
		overdue              = time.After(s.maxHold)
	)
	terminate := func() {
		told = true
		job.signal(syscall.SIGTERM)
	}
	evict := func() {
		if kill == nil {
			kill = time.After(s.killAfter)
			terminate()
		}
	}
	for !ended || (told || s.held.Err() != nil) && job.alive() {
		select {
		case end = <-job.ended:
			ended, poll = true, time.Tick(jobPollInterval)
			if end.killer != 0 && !told { // it had no chance to end its children
				terminate()
			}
		case sig := <-s.signals:
			s.dismissed = s.dismissed || asksToEnd(sig)
			told = told || sig == syscall.SIGTERM
			job.signal(sig)
		case <-revoked:
			s.dismissed, revoked = true, nil
			s.say("the lock was revoked, so the command was sent TERM")
			terminate()
		case <-overdue:
			s.overdue = true
			s.say("the command has held the lock for its --max-hold of %v, and was sent TERM", s.maxHold)
			evict()
		case <-lost:
			lost = nil
			evict()
		case <-kill:
			killing = true
			job.signal(syscall.SIGKILL)
		case <-poll:
			if killing { // again, for a process that was forked just as the last KILL went out
				job.signal(syscall.SIGKILL)
			}
		}
	}
	return end, nil
}

// linger keeps the lock until earliest, and reports whether that was still to come.
func (s *supervisor) linger(earliest <-chan time.Time) bool {
	if s.dismissed {
		return false
	}
	select {
	case <-earliest:
		return false
	default:
	}
	select {
	case <-earliest:
	case <-s.signals:
	case <-s.held.Context().Done():
	case <-s.held.Revoked():
		s.say("the lock was revoked after the command had ended, which cut --min-hold short")
	}
	return true
}

func (s *supervisor) say(format string, args ...any) {
	s.messages.Go(func() { warnf(format, args...) })
}
