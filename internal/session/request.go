package session

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
)

const (
	// A request that the server has shed is repeated after a pause that doubles.
	firstPause = 4 * time.Millisecond
	maxPause   = 128 * time.Millisecond
	// Rough sizes, for bounding batches and the replies that are on their way.
	opBytes   = 32
	statBytes = 96
	nameBytes = 64
)

// CreateNode creates an ephemeral node named prefix plus a sequence number.
func CreateNode(prefix, data string) wire.Op {
	return wire.Op{Code: wire.OpCreate, Path: prefix, Data: data, Flags: wire.FlagEphemeral | wire.FlagSequential}
}

// CreateContainer creates a directory that the server removes once it is empty again.
func CreateContainer(path, data string) wire.Op {
	return wire.Op{Code: wire.OpCreate, Path: path, Data: data, Flags: wire.FlagContainer}
}

// Create creates a node that stays.
func Create(path, data string) wire.Op { return wire.Op{Code: wire.OpCreate, Path: path, Data: data} }

// SetData replaces a node's data.
func SetData(path, data string) wire.Op {
	return wire.Op{Code: wire.OpSetData, Path: path, Data: data, Version: wire.AnyVersion}
}

// Delete removes a node.
func Delete(path string) wire.Op {
	return wire.Op{Code: wire.OpDelete, Path: path, Version: wire.AnyVersion}
}

// DeleteUnwritten removes a node unless its data has ever been replaced.
func DeleteUnwritten(path string) wire.Op { return wire.Op{Code: wire.OpDelete, Path: path} }

// batching says whether a request may share a message, or wait for one.
type batching uint8

const (
	shared batching = iota
	alone
	urgent // alone, and ahead of all that is queued
)

// A Request is one read, or a list of changes that happen together or not at all.
//
// Making one only queues it, so a mutex may be held. It leaves at the latest when it
// is waited for, which one goroutine must do. A read sees the writes that were made
// before it, unless one of those had to be repeated.
type Request struct {
	session  *Session
	ops      []wire.Op
	write    bool
	bytes    int // of a write, or of the expected reply to a read
	batching batching
	watcher  *Watcher
	after    uint64 // how many writes must leave first
	done     chan struct{}
	err      error

	// These are final once Wait has returned.
	Results []wire.Result // one for each operation, or up to the one that failed
	// Zxid is the newest that the server had applied: FinalRequestProcessor reads it
	// just before it carries out a read.
	Zxid int64
	// MayStray is set on a write that has had no reply and may yet happen after a
	// Barrier. The leader takes a follower and its observers for one server
	// (SessionTrackerImpl.checkSession), so moving between those fences nothing.
	MayStray bool
}

// Write queues changes.
func (s *Session) Write(ops ...wire.Op) *Request { return s.newWrite(ops...).submit() }

// List queues a listing of a directory that may have about so many children.
func (s *Session) List(dir string, children int) *Request {
	return s.newRead(wire.Op{Code: wire.OpGetChildren, Path: dir}, listingBytes(children)).submit()
}

func listingBytes(children int) int { return (children + 8) * nameBytes }

// Get queues the reading of a node that may have about so many bytes.
func (s *Session) Get(path string, bytes int) *Request {
	return s.newRead(wire.Op{Code: wire.OpGetData, Path: path}, bytes).submit()
}

// Stat queues the reading of a node's metadata.
func (s *Session) Stat(path string) *Request {
	return s.newRead(wire.Op{Code: wire.OpExists, Path: path}, 0).submit()
}

// CreateOverhead returns about how many bytes a create has beside its path and data.
func (s *Session) CreateOverhead() int { return opBytes + ACLBytes(s.pool.acl) }

func (s *Session) newWrite(ops ...wire.Op) *Request {
	r := &Request{session: s, ops: ops, write: true}
	for _, op := range ops {
		r.bytes += len(op.Path) + len(op.Data) + s.CreateOverhead()
	}
	return r
}

func (s *Session) newRead(op wire.Op, replyBytes int) *Request {
	r := &Request{session: s, ops: []wire.Op{op}, bytes: statBytes + len(op.Path) + replyBytes}
	if op.Watch || op.Code != wire.OpGetChildren && op.Code != wire.OpGetData {
		r.batching = alone // a multiRead has no place for it
	}
	return r
}

func (r *Request) submit() *Request {
	r.done, r.Results = make(chan struct{}), nil
	r.session.outbox.push(r)
	return r
}

func (r *Request) finish(err error) {
	r.err = err
	close(r.done)
}

// Result returns the outcome of a read that has succeeded.
func (r *Request) Result() wire.Result { return r.Results[0] }

// Wait returns the outcome, which is zkconn.ErrNoReply if the link breaks first.
// It repeats a request that the server has shed, until ctx ends. ctx does not end
// the wait for a reply: a silent link breaks within an eighth of the timeout.
func (r *Request) Wait(ctx context.Context) error {
	s := r.session
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		select {
		case <-r.done:
		default:
			s.outbox.send()
			<-r.done
		}
		if !errors.Is(r.err, zkconn.ErrThrottled) {
			return r.outcome()
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
			r.submit()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Request) outcome() error {
	s, err := r.session, r.err
	if err == nil {
		return nil
	}
	if errors.Is(err, zkconn.ErrExpired) {
		if slices.ContainsFunc(r.ops, func(op wire.Op) bool { return op.Flags == wire.FlagEphemeral|wire.FlagSequential }) {
			err = s.explainExpiry()
		} else {
			s.end(err)
		}
	}
	if errors.Is(err, zkconn.ErrLocalSession) {
		s.mu.Lock()
		s.unfit = err
		s.mu.Unlock()
	}
	if errors.Is(err, zkconn.ErrNoReply) && s.Err() != nil {
		return s.Err()
	}
	return err
}

// Settle is Wait for a request that is safe to repeat: it does so until it has a
// reply, or ctx ends in an outage.
func (r *Request) Settle(ctx context.Context) error {
	err := r.Wait(ctx)
	for errors.Is(err, zkconn.ErrNoReply) {
		if err = r.session.AwaitConnection(ctx); err == nil {
			err = r.ofRepeat(r.submit().Wait(ctx))
		}
	}
	return err
}

// ofRepeat returns what err means for a request whose first reply was lost. A delete
// that finds its node missing may have succeeded then.
func (r *Request) ofRepeat(err error) error {
	if r.ops[0].Code == wire.OpDelete && errors.Is(err, zkconn.ErrNoNode) {
		return nil
	}
	return err
}

// SettleAll settles requests, and returns the error of each. Those that a broken
// link has failed are repeated together.
func SettleAll(ctx context.Context, requests []*Request) []error {
	errs := make([]error, len(requests))
	var again []int
	for i, r := range requests {
		if errs[i] = r.Wait(ctx); errors.Is(errs[i], zkconn.ErrNoReply) {
			again = append(again, i)
		}
	}
	if len(again) > 0 && requests[0].session.AwaitConnection(ctx) == nil {
		for _, i := range again {
			requests[i].submit()
		}
	}
	for _, i := range again {
		errs[i] = requests[i].ofRepeat(requests[i].Settle(ctx))
	}
	return errs
}
