// Package store is the resource that the locks protect: counters behind fences, served over net/rpc.
//
// An increment is a read and a later write, with no version check between them, so only the locks and their tokens keep
// updates from being lost.
package store

import (
	"io"
	"net/rpc"
	"slices"
	"sync"

	"github.com/zklock/zklock/chaos/internal/history"
)

// Op is what a request does.
type Op int

// The operations of the store.
const (
	Peek  Op = iota // read, ignoring the fence
	Read            // raise the fence to the token, then read
	Write           // raise the fence to the token, then write
)

// Request is one operation on one counter.
type Request struct {
	Op    Op
	Key   string
	Hold  history.HoldID
	Token int64
	Value int64
}

// Reply is the counter's value after the request, unless the token was below the fence.
type Reply struct {
	Value   int64
	Refused bool
}

type counter struct{ fence, value int64 }

// Store holds the counters. It is safe for concurrent use.
type Store struct {
	mu       sync.Mutex
	counters map[string]counter
	commits  []history.Commit
}

// New returns a store whose counters are all zero.
func New() *Store { return &Store{counters: map[string]counter{}} }

// Apply carries out one request. It has the shape that net/rpc asks for, and never fails.
func (s *Store) Apply(request Request, reply *Reply) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.counters[request.Key]
	if request.Op != Peek {
		if request.Token < c.fence {
			*reply = Reply{Refused: true}
			return nil
		}
		c.fence = request.Token
	}
	if request.Op == Write {
		c.value = request.Value
		s.commits = append(s.commits, history.Commit{Key: request.Key, Hold: request.Hold, Value: c.value, At: history.Now()})
	}
	s.counters[request.Key] = c
	*reply = Reply{Value: c.value}
	return nil
}

// Commits returns the accepted writes in order.
func (s *Store) Commits() []history.Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.commits)
}

// Serve answers one client until it hangs up and its last request is done.
func (s *Store) Serve(conn io.ReadWriteCloser) error {
	server := rpc.NewServer()
	if err := server.Register(s); err != nil {
		return err
	}
	server.ServeConn(conn)
	return nil
}

// Client is the other end of Serve. It is safe for concurrent use.
type Client struct{ rpc *rpc.Client }

// NewClient returns a client that speaks over conn.
func NewClient(conn io.ReadWriteCloser) Client { return Client{rpc.NewClient(conn)} }

// Apply sends one request and waits for its reply.
func (c Client) Apply(request Request) (Reply, error) {
	var reply Reply
	err := c.rpc.Call("Store.Apply", request, &reply)
	return reply, err
}
