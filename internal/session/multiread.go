package session

import (
	"encoding/binary"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/znode"
)

// A request costs a server many times what a read within it does, so reads that
// are ready together share one multiRead. go-zookeeper has no call for that.

// maxQueries bounds a reply, which has each node's data whether wanted or not.
const maxQueries = 64

const (
	opError       = -1
	opGetData     = 4
	opGetChildren = 8
	opMultiRead   = 22

	statusOK            = 0
	statusUnimplemented = -6
	statusNoNode        = -101
)

// A query is a read without a watch, and its answer.
type query struct {
	path      string
	wantNames bool
	wantNode  bool

	// The batch's first goroutine owns these until the batch is done.
	names []string
	data  []byte
	stat  *Stat
	err   error // nil or ErrNoNode
	retry bool  // it met any other failure
}

type readBatch struct {
	queries  []*query
	answered bool
	done     chan struct{}
}

type readBatcher struct {
	mu   sync.Mutex
	open *readBatch
}

// share reports whether q was answered together with others. If not, for whatever
// reason, the caller asks alone, and so meets every failure in one place.
func (r *readBatcher) share(l *link, q *query, unsupported *atomic.Bool) bool {
	// The client's first request on a link has the credentials, and a server may
	// close a session that sends anything before them. Only others' paths can be so
	// long that a batch of them would outgrow a request.
	if !l.answered.Load() || unsupported.Load() || len(q.path) > znode.MaxPathBytes {
		return false
	}
	b, first := r.join(q)
	if first {
		runtime.Gosched() // lets goroutines that are about to read join the batch
		r.seal(b)
		if len(b.queries) > 1 {
			b.send(l, unsupported)
		}
		close(b.done)
	}
	<-b.done
	return b.answered && !q.retry
}

func (r *readBatcher) join(q *query) (b *readBatch, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first = r.open == nil || len(r.open.queries) == maxQueries; first {
		r.open = &readBatch{done: make(chan struct{})}
	}
	r.open.queries = append(r.open.queries, q)
	return r.open, first
}

func (r *readBatcher) seal(b *readBatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == b {
		r.open = nil
	}
}

func (b *readBatch) send(l *link, unsupported *atomic.Bool) {
	request := wire.Record{}.Int32(opMultiRead)
	for _, q := range b.queries {
		// Names first, so that the stat is no older than they are.
		if q.wantNames {
			request = request.MultiHeader(opGetChildren, -1).Text(q.path).Bool(false)
		}
		if q.wantNode {
			request = request.MultiHeader(opGetData, -1).Text(q.path).Bool(false)
		}
	}
	sent := time.Now()
	reply := &wire.Decoder{Rest: l.exchange(request.MultiEnd())}
	switch reply.Int32() {
	case statusUnimplemented: // ZooKeeper 3.5
		unsupported.Store(true)
	case statusOK:
		for _, q := range b.queries {
			q.decode(reply)
		}
		if b.answered = !reply.Truncated; b.answered {
			l.noteAnswer(sent)
		}
	}
}

func (q *query) decode(reply *wire.Decoder) {
	q.err, q.retry = nil, false
	if q.wantNames && q.succeeded(reply) {
		q.names = reply.Texts()
	}
	if q.wantNode && q.succeeded(reply) {
		q.data, q.stat = reply.Bytes(), new(Stat)
		size, err := binary.Decode(reply.Rest, binary.BigEndian, q.stat)
		reply.Rest, reply.Truncated = reply.Rest[size:], reply.Truncated || err != nil
	}
}

// succeeded reads the start of a result, or the whole of a failure.
func (q *query) succeeded(reply *wire.Decoder) bool {
	if op, _ := reply.MultiHeader(); op != opError {
		return true
	}
	if reply.Int32() == statusNoNode {
		q.err = ErrNoNode
	} else {
		q.retry = true
	}
	return false
}
