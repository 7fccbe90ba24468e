package zkconn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

const (
	readBufferBytes = 16 << 10
	maxReplyBytes   = 1 << 30
	// wakeUpGrace lets a process that was starved or paused read what has arrived
	// meanwhile, before it blames the server for the silence.
	wakeUpGrace = 10 * time.Millisecond
)

var (
	errHungUp       = errors.New("the server closed the connection")
	errNotZooKeeper = errors.New("the answer is not ZooKeeper's (is it the client port, and does it expect TLS?)")
)

// ErrUnfit is the reason to break a link whose server answers with a status of ErrNoReply.
var ErrUnfit = errors.New("the server cannot serve this session")

// A Reply is the answer to a request. Body is nil if the link broke first.
type Reply struct {
	wire.Header
	Body *wire.Decoder
	// The request left no earlier than Sent, and was back no later than Answered.
	Sent, Answered time.Time
}

// A Link is one connection to one server. Its requests go out in order, and it
// breaks when the server falls silent.
type Link struct {
	// These are fixed before a Handler sees the link.
	Server    string
	Session   int64
	Timeout   time.Duration // as negotiated
	Handshake time.Time     // when it was sent
	ShakeTime time.Duration // how long its answer took, by way of the leader
	Observers bool          // the ensemble has some, or may have
	MultiRead bool

	target   target
	socket   net.Conn
	stream   net.Conn // the socket, or TLS on it
	reader   *bufio.Reader
	password []byte
	sasl     SASLExchange
	greeted  atomic.Bool
	zxid     int64           // the newest seen; the goroutine that reads owns it
	ctx      context.Context // ends when the link breaks, with the reason
	cancel   context.CancelCauseFunc

	mu         sync.Mutex
	xid        int32
	out, spare []byte
	flushing   bool
	pending    []pending // oldest first, as the server answers
	quietSince time.Time // of the last bytes, or of the first request after none
	latency    time.Duration
	watchdog   *time.Timer
	watching   bool
	suspicious bool
}

type pending struct {
	xid  int32
	sent time.Time
	done func(Reply)
}

func newLink(to target, socket, stream net.Conn) *Link {
	l := &Link{Server: to.String(), target: to, socket: socket, stream: stream}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.reader = bufio.NewReaderSize(readerFunc(l.receive), readBufferBytes)
	return l
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (l *Link) receive(p []byte) (int, error) {
	n, err := l.stream.Read(p)
	l.mu.Lock()
	l.quietSince, l.suspicious = time.Now(), false
	l.mu.Unlock()
	return n, err
}

// readFrame breaks the link if it fails.
func (l *Link) readFrame(limit int) (*wire.Decoder, error) {
	frame, err := wire.ReadFrame(l.reader, limit)
	switch {
	case err == nil:
		return &wire.Decoder{Rest: frame}, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errHungUp
	case errors.Is(err, wire.ErrOversize):
		err = errNotZooKeeper
	}
	l.Break(err)
	return nil, l.Err()
}

// Queue adds a request for the next Flush. Unless the Handler has heard that the link
// is down, done is called once, on the goroutine that reads. It must not block.
func (l *Link) Queue(code wire.Opcode, body wire.Record, done func(Reply)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.xid = l.xid%math.MaxInt32 + 1
	request := pending{l.xid, time.Now(), done}
	if code == wire.OpPing {
		request.xid = wire.XidPing
	}
	l.out = append(wire.Record(l.out).Int32(int32(8+len(body))).Int32(request.xid).Int32(int32(code)), body...)
	if l.pending = append(l.pending, request); len(l.pending) == 1 {
		l.quietSince = request.sent
	}
	if !l.watching && l.ctx.Err() == nil {
		l.watching, l.watchdog = true, time.AfterFunc(l.maxSilence(), l.checkSilence)
	}
}

// Flush sends what is queued, unless another goroutine is doing so. It may block
// until the link breaks.
func (l *Link) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.flushing && len(l.out) > 0 {
		sending := l.out
		l.out, l.flushing = l.spare[:0], true
		l.mu.Unlock()
		_, _ = l.stream.Write(sending) // the reader fails too, and has the better reason: a TLS alert
		l.mu.Lock()
		l.spare, l.flushing = sending, false
	}
}

// deliver reads one message, and hands it to its request or to onEvent.
func (l *Link) deliver(onEvent func(wire.Event)) error {
	body, err := l.readFrame(maxReplyBytes)
	if err != nil {
		return err
	}
	header := body.Header()
	if header.Xid == wire.XidEvent {
		onEvent(body.Event())
		return nil
	}
	l.zxid = max(l.zxid, header.Zxid)
	request, answered, ok := l.take(header.Xid)
	if !ok {
		l.Break(errNotZooKeeper)
		return l.Err()
	}
	request.done(Reply{header, body, request.sent, answered})
	return nil
}

// take finds the request with xid. That is the oldest, unless the server has refused
// one out of hand.
func (l *Link) take(xid int32) (request pending, answered time.Time, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, request := range l.pending {
		if request.xid == xid {
			copy(l.pending[1:], l.pending[:i])
			l.pending[0], l.pending = pending{}, l.pending[1:]
			now := time.Now()
			// It falls at once, so that one stall does not make the next look usual.
			took := now.Sub(request.sent)
			l.latency = min(took, l.latency+(took-l.latency)/4)
			return request, now, true
		}
	}
	return pending{}, time.Time{}, false
}

// drain fails the requests of a broken link.
func (l *Link) drain() {
	l.mu.Lock()
	unanswered := l.pending
	l.pending = nil
	l.mu.Unlock()
	for _, request := range unanswered {
		request.done(Reply{})
	}
}

// maxSilence leaves time to renew the lease on another server, when the request
// that goes unanswered is the next heartbeat.
func (l *Link) maxSilence() time.Duration { return l.Timeout / 8 }

func (l *Link) checkSilence() {
	l.mu.Lock()
	left := l.maxSilence() - l.silenceLocked()
	if left <= 0 && !l.suspicious {
		left, l.suspicious = wakeUpGrace, true
	}
	if l.watching = len(l.pending) > 0 && left > 0 && l.ctx.Err() == nil; l.watching {
		l.watchdog.Reset(left)
	}
	l.mu.Unlock()
	if left <= 0 {
		l.Break(fmt.Errorf("the server has not answered for %v", l.maxSilence()))
	}
}

func (l *Link) silenceLocked() time.Duration {
	if len(l.pending) == 0 {
		return 0
	}
	return time.Since(l.quietSince)
}

// Overdue returns for how much longer than this link's replies take the server has
// owed one and sent nothing. It is negative while there is no cause for worry.
func (l *Link) Overdue() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silenceLocked() - 3*l.latency
}

// Idle reports whether no request awaits its reply.
func (l *Link) Idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending) == 0
}

// Err returns why the link has broken, or nil.
func (l *Link) Err() error { return context.Cause(l.ctx) }

// Break ends the link. The first reason counts.
func (l *Link) Break(reason error) {
	l.cancel(reason)
	_ = l.socket.Close() // not the stream: closing TLS would wait on a silent server
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchdog != nil {
		l.watchdog.Stop()
	}
}
