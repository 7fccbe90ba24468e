package session

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"
)

const (
	// writers is how many batches may be in flight. With one, a write would wait
	// out the round trip of another; with many, the batches would be tiny.
	writers = 2
	// maxBatchBytes stays far below the 1 MB at which the server drops the connection.
	maxBatchBytes = 128 << 10
	opOverhead    = 32
	anyVersion    = -1
)

// An Op is one change to the tree.
type Op struct {
	kind opKind
	path string
	data []byte
}

type opKind uint8

const (
	createNode opKind = iota
	createContainer
	createPersistent
	setData
	remove
)

// CreateNode creates an ephemeral node named prefix plus a sequence number.
func CreateNode(prefix, data string) Op { return Op{createNode, prefix, []byte(data)} }

// CreateContainer creates a directory that the server removes once it is empty again.
func CreateContainer(path, data string) Op { return Op{createContainer, path, []byte(data)} }

// CreatePersistent creates a directory that stays.
func CreatePersistent(path string) Op { return Op{createPersistent, path, []byte{}} }

// SetData replaces a node's data.
func SetData(path, data string) Op { return Op{setData, path, []byte(data)} }

// Delete removes a node.
func Delete(path string) Op { return Op{kind: remove, path: path} }

func (op Op) request(acl []ACL) any {
	create := func(flags int32) any {
		return &zk.CreateRequest{Path: op.path, Data: op.data, Acl: acl, Flags: flags}
	}
	switch op.kind {
	case createNode:
		return create(zk.FlagEphemeralSequential)
	case createContainer:
		return create(zk.FlagContainer)
	case createPersistent:
		return create(zk.FlagPersistent)
	case setData:
		return &zk.SetDataRequest{Path: op.path, Data: op.data, Version: anyVersion}
	default:
		return &zk.DeleteRequest{Path: op.path, Version: anyVersion}
	}
}

// A Write is a list of operations that happen together or not at all.
type Write struct {
	session *Session
	ops     []Op
	bytes   int
	sent    chan struct{}
	done    chan struct{}
	created []string
	err     error
}

// Submit queues a write. Writes that are ready together share one request, and
// keep no order among themselves.
func (s *Session) Submit(ops ...Op) *Write {
	w := &Write{session: s, ops: ops, sent: make(chan struct{}), done: make(chan struct{})}
	for _, op := range ops {
		w.bytes += opOverhead + len(op.path) + len(op.data) + ACLBytes(s.config.ACL)
	}
	s.writes.push(w)
	return w
}

// AwaitSent returns when the write is on its way. A read made then will nearly
// always travel right behind it and see it, which saves a round trip.
func (w *Write) AwaitSent() {
	select {
	case <-w.sent:
	case <-w.session.Done():
	}
}

// Wait returns the outcome, and the paths of the nodes from CreateNode unless
// the reply could not be read.
func (w *Write) Wait() (created []string, err error) {
	select {
	case <-w.done:
		return w.created, w.err
	case <-w.session.Done():
		return nil, w.session.Err()
	}
}

// Settle is Wait for a write that is safe to repeat: it does so until it has a
// reply. ErrNoNode from a repeat is success, as the lost one may have been.
func (w *Write) Settle() error {
	_, err := w.Wait()
	for errors.Is(err, ErrNoReply) {
		if _, err = w.session.Submit(w.ops...).Wait(); errors.Is(err, ErrNoNode) {
			return nil
		}
	}
	return err
}

type writeQueue struct {
	ready chan struct{}

	mu      sync.Mutex
	pending []*Write
}

func (q *writeQueue) push(w *Write) {
	q.mu.Lock()
	q.pending = append(q.pending, w)
	q.mu.Unlock()
	signal(q.ready)
}

func (q *writeQueue) take() []*Write {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch, bytes := q.pending, 0
	for i, w := range batch {
		if bytes += w.bytes; i > 0 && bytes > maxBatchBytes {
			q.pending = batch[i:]
			signal(q.ready)
			return batch[:i]
		}
	}
	q.pending = nil
	return batch
}

func (s *Session) writeBatches() {
	for {
		select {
		case <-s.writes.ready:
		case <-s.ctx.Done():
			return
		}
		l, err := s.awaitLink(s.ctx)
		if err != nil {
			return
		}
		runtime.Gosched() // lets goroutines that are about to write join the batch
		batch := s.writes.take()
		if len(batch) == 0 {
			continue
		}
		s.send(l, batch, func() {
			for _, w := range batch {
				close(w.sent)
			}
		})
	}
}

// send makes one request of batch. It starts onSent, if any, at the last moment.
func (s *Session) send(l *link, batch []*Write, onSent func()) {
	var requests []any
	containers := false
	for _, w := range batch {
		for _, op := range w.ops {
			requests = append(requests, op.request(s.config.ACL))
			containers = containers || op.kind == createContainer
		}
	}
	var results []zk.MultiResponse
	sent, err := s.call(l, func() (err error) {
		if onSent != nil {
			s.pool.running.Go(onSent)
		}
		results, err = s.conn.Multi(requests...)
		if containers && errors.Is(err, zk.ErrAPIError) {
			// The client cannot decode the result of a container that was created.
			results, err = nil, nil
		}
		return err
	})
	switch {
	case err == nil:
		s.renew(l, sent)
	case len(batch) > 1 && !errors.Is(err, ErrNoReply) && !errors.Is(err, ErrEnded):
		// One write has failed them all, and the reply is silent about the rest.
		for single := range slices.Chunk(batch, 1) {
			s.pool.running.Go(func() { s.send(l, single, nil) })
		}
		return
	default:
		results = nil
	}
	for _, w := range batch {
		for _, op := range w.ops {
			if len(results) > 0 {
				if op.kind == createNode {
					w.created = append(w.created, results[0].String)
				}
				results = results[1:]
			}
		}
		w.err = err
		close(w.done)
	}
}
