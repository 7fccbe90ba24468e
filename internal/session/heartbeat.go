package session

import (
	"context"
	"errors"
	"time"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
)

// keepAlive beats as often as the proof needs, and straight after each reconnect.
// Every beat goes through the leader: a write while the session has nodes, and
// otherwise a sync, which the first lease will rest on.
func (s *Session) keepAlive() {
	if s.AwaitConnection(s.ctx) != nil {
		return
	}
	timer := time.NewTimer(s.BeatInterval())
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			if early := s.untilBeatIsNeeded(); early > 0 {
				timer.Reset(early)
				continue
			}
		case <-s.beatNow:
		case <-s.ctx.Done():
			return
		}
		timer.Reset(s.BeatInterval())
		beat := s.newRead(syncRoot, 0)
		if s.pool.inUse(s) {
			beat = s.newWrite(checkRoot)
		}
		beat.batching = urgent
		_ = beat.submit().Wait(s.ctx) // the lease runs out unless one succeeds
	}
}

// untilBeatIsNeeded lets any acknowledged write stand in for a beat. Among observers
// the proof has no time to spare for uneven ones.
func (s *Session) untilBeatIsNeeded() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proof.hops > 1 {
		return 0
	}
	return s.proof.beatInterval() - time.Since(s.wroteAt)
}

// BeatInterval returns the time between heartbeats. The session has had a link.
func (s *Session) BeatInterval() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proof.beatInterval()
}

var (
	syncRoot  = wire.Op{Code: wire.OpSync, Path: "/"}
	checkRoot = wire.Op{Code: wire.OpCheck, Path: "/", Version: wire.AnyVersion}
)

// Barrier completes one write that changes nothing. It proves that the session is
// alive, which no read does, and that every earlier write has either happened or
// never will, unless Request.MayStray says otherwise.
func (s *Session) Barrier(ctx context.Context) error {
	r := s.newWrite(checkRoot)
	r.batching = alone
	return r.submit().Settle(ctx)
}

// Ping is Barrier that also fails if the session has turned out to be unfit for locks.
func (s *Session) Ping(ctx context.Context) error {
	if err := s.Barrier(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unfit
}

// Sync lets the server catch up with its leader.
func (s *Session) Sync(ctx context.Context) error { return s.newRead(syncRoot, 0).submit().Settle(ctx) }

// explainExpiry follows a write that was refused for want of a session. The leader
// says that also of an ephemeral node for a session that is local to a follower
// (PrepRequestProcessor.validateCreateRequest), which passes a barrier.
func (s *Session) explainExpiry() error {
	if err := s.Barrier(s.ctx); err != nil {
		return errors.Join(s.Err(), err)
	}
	return zkconn.ErrLocalSession
}
