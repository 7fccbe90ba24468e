package session

import (
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/zkconn"
)

const (
	// Of batches of writes that await their replies there may be minFlights, and one more
	// for each flightGap of the quickest round trip. With fewer, a write would wait out
	// the round trip of another; with more, batches would be tiny.
	minFlights = 2
	flightGap  = 500 * time.Microsecond
	maxFlights = 32
	// maxWriteBytes bounds a batch of writes, which a heartbeat has to wait behind on a slow link.
	maxWriteBytes = 32 << 10
	// maxReplyBytes bounds the replies that are on their way, which the server has to
	// buffer and a heartbeat has to wait behind.
	maxReplyBytes = 512 << 10
	// maxReadBytes bounds those of one batch.
	maxReadBytes = maxReplyBytes / 4
)

// ErrUnsent is the zkconn.ErrNoReply of a request that has not left, and so is in no doubt.
var ErrUnsent = fmt.Errorf("%w, and before the request", zkconn.ErrNoReply)

// An outbox puts a session's requests on its link. A message costs a server many
// times what an operation within it does, so requests that are ready together share one.
type outbox struct {
	session *Session
	ready   bell.Bell // there may be something for pump to send

	mu                  sync.Mutex
	link                *zkconn.Link  // nil while disconnected
	writes, reads       []*Request    // oldest first
	pushed, dispatched  uint64        // counts of writes
	flights, replyBytes int           // of what awaits its reply
	quickest            time.Duration // of the link's handshake and writes
}

func (o *outbox) open(l *zkconn.Link) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.link, o.quickest = l, l.ShakeTime
}

// close fails what is queued, so that nothing piles up in an outage.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range append(o.writes, o.reads...) {
		r.finish(ErrUnsent)
	}
	o.link, o.writes, o.reads, o.dispatched = nil, nil, nil, o.pushed
}

func (o *outbox) push(r *Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.link == nil || o.session.ctx.Err() != nil:
		r.finish(ErrUnsent)
	case r.batching == urgent:
		o.queueLocked([]*Request{r})
	case r.write:
		o.writes = append(o.writes, r)
		o.pushed++
	default:
		r.after, o.reads = o.pushed, append(o.reads, r)
	}
}

// send sees that what is queued leaves. On an idle link the caller sends it, which
// saves a goroutine switch. On a busy one there is more to gain from a larger batch.
func (o *outbox) send() {
	o.mu.Lock()
	l := o.link
	if l == nil || !l.Idle() {
		o.mu.Unlock()
		o.ready.Ring()
		return
	}
	o.dispatchLocked()
	o.mu.Unlock()
	l.Flush()
}

// pump sends for a busy link, until the session ends.
func (o *outbox) pump() {
	for {
		select {
		case <-o.ready:
		case <-o.session.Done():
			return
		}
		runtime.Gosched() // lets goroutines that are about to make a request join the batch
		o.mu.Lock()
		l := o.link
		o.dispatchLocked()
		o.mu.Unlock()
		if l != nil {
			l.Flush()
		}
	}
}

// dispatchLocked moves to the link all that the limits allow.
func (o *outbox) dispatchLocked() {
	for len(o.writes) > 0 && (o.flights < min(minFlights+int(o.quickest/flightGap), maxFlights) || o.writes[0].batching == alone) {
		batch := takeBatch(&o.writes, maxWriteBytes, func(*Request) bool { return true })
		o.dispatched += uint64(len(batch))
		o.queueLocked(batch)
	}
	due := func(r *Request) bool { return r.after <= o.dispatched }
	for len(o.reads) > 0 && due(o.reads[0]) && o.replyBytes < maxReplyBytes {
		o.queueLocked(takeBatch(&o.reads, maxReadBytes, func(r *Request) bool { return o.link.MultiRead && due(r) }))
	}
}

// takeBatch takes the first request, and those behind it that can go along.
func takeBatch(queue *[]*Request, maxBytes int, fits func(*Request) bool) []*Request {
	all := *queue
	n, bytes := 1, all[0].bytes
	for ; n < len(all) && all[0].batching == shared && all[n].batching == shared && fits(all[n]); n++ {
		if bytes += all[n].bytes; bytes > maxBytes {
			break
		}
	}
	if *queue = all[n:]; n == len(all) {
		*queue = nil
	}
	return all[:n:n]
}

func (o *outbox) queueLocked(requests []*Request) {
	b := batch{o.session, o.link, requests}
	flights, replyBytes := 1, 0
	if !requests[0].write {
		flights = 0
		for _, r := range requests {
			replyBytes += r.bytes
		}
	}
	code, body := b.encode()
	o.flights, o.replyBytes = o.flights+flights, o.replyBytes+replyBytes
	// The link takes requests until the outbox has been closed.
	o.link.Queue(code, body, func(reply zkconn.Reply) {
		b.settle(reply)
		o.mu.Lock()
		defer o.mu.Unlock()
		if took := reply.Answered.Sub(reply.Sent); flights > 0 && reply.Body != nil {
			o.quickest = min(o.quickest, took)
		}
		if o.flights, o.replyBytes = o.flights-flights, o.replyBytes-replyBytes; len(o.writes)+len(o.reads) > 0 {
			o.ready.Ring()
		}
	})
}
