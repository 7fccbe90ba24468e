package queue

import (
	"context"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// A Spec says what a call waits for. It does not change once a call has it.
type Spec struct {
	znode.Claim
	Owner string
	// Exactly one of Rule and Source is set.
	Rule   znode.Rule
	Source RuleSource

	Sharing Sharing
	// Together lets the calls of one ticket hold at the same time.
	Together bool
	// Cover is another marker under whose node the call may hold, in a jam.
	Cover znode.Marker
	// Width is how many tickets a client may have waiting in a jam, if more than one
	// can hold at a time.
	Width  int
	Linger time.Duration

	// Root is the lock's own path, if that is above the line's directory.
	Root string
	// Gate is a directory with a mutex that others hold while they create their nodes.
	// We do too, unless that directory is missing and KeepGate is not set.
	Gate string
	// KeepGate holds that mutex until the ticket's turn.
	KeepGate bool
}

// Sharing says when calls may share a ticket.
type Sharing uint8

// The kinds of sharing.
const (
	ShareAlways Sharing = iota // within the fairness window, and in a jam
	ShareInJam
	ShareNever
)

// A RuleSource is a rule that is kept on the server. Values of it can be compared.
type RuleSource interface {
	// Read returns the rule in force, or nil if nobody may enter, and has w watch for
	// a change.
	Read(ctx context.Context, s *session.Session, w *session.Watcher) (znode.Rule, error)
}

// RuleInForce returns Rule, or what Source reads.
func (s *Spec) RuleInForce(ctx context.Context, on *session.Session, w *session.Watcher) (znode.Rule, error) {
	if s.Source == nil {
		return s.Rule, nil
	}
	return s.Source.Read(ctx, on, w)
}

func (s *Spec) mode() znode.Mode { return s.Marker.Mode() }

func (s *Spec) equal(other *Spec) bool { return s == other || *s == *other }

// excludes reports whether one holder of s is enough to keep other waiting.
func (s *Spec) excludes(other *Spec) bool {
	return znode.Conflict(s.mode(), other.mode()) && (s.mode() != znode.Permit || other.mode() != znode.Permit)
}

// covers reports whether, in a jam, a ticket for s can serve a call for other.
func (s *Spec) covers(other *Spec) bool {
	if s.Marker == other.Cover {
		return s.Kazoo == other.Kazoo
	}
	if s.Source == nil && s.Extra > other.Extra { // permits to spare serve better than a wasted turn
		return s.Marker == other.Marker && s.Limit == other.Limit
	}
	return s.Claim == other.Claim && s.Rule == other.Rule && s.Source == other.Source && s.Together == other.Together
}
