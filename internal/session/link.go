package session

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

// Offsets into a frame, which starts with its length in four bytes. The
// handshake and every reply happen to carry their zxid at the same place.
const (
	xidAt          = 4
	zxidAt         = 8
	timeoutAt      = 8
	sessionAt      = 12
	statusAt       = 16
	headerBytes    = 20
	maxHandshake   = 252
	readBufferSize = 16 << 10
)

const (
	// watchEventXid marks the only frames that answer no request.
	watchEventXid = -1
	// ownXid marks the requests that go past the client, and their replies. Neither
	// client nor server uses it.
	ownXid = -22
)

var (
	errHungUp       = errors.New("the server closed the connection")
	errNotZooKeeper = errors.New("the answer is not ZooKeeper's (is it the client port, and does it expect TLS?)")
)

// A link is one connection to one server, as go-zookeeper sees it. It mends
// what that client lacks: it buffers both ways, learns the negotiated timeout,
// and breaks when the server falls silent.
//
// It also keeps zxids from the client, which races with itself over the last
// one. The client then restores its watches relative to zxid 0, so they all
// fire after a reconnect and no change can be missed.
type link struct {
	net.Conn // the socket
	stream   net.Conn
	to       target
	ctx      context.Context // ends when the link breaks, with the reason
	cancel   context.CancelCauseFunc

	// The client's reading goroutine owns these while the link lives.
	reader    *bufio.Reader
	frameLeft int
	zxid      int64 // the newest seen, by earlier links too

	// Fixed by the handshake, before anyone else sees the link.
	timeout   time.Duration
	sessionID int64

	flush    chan struct{}
	reads    readBatcher
	answered atomic.Bool // a request beyond the handshake has had its reply

	mu         sync.Mutex
	out        []byte
	greeted    bool
	inFlight   int
	own        []chan<- []byte // await the replies with ownXid, which come in order
	quietSince time.Time       // of the last bytes, or of the first request after none
	watchdog   *time.Timer
	watching   bool
	proof      proof
}

func newLink(to target, socket, stream net.Conn, handshakeDeadline time.Time) *link {
	l := &link{Conn: socket, stream: stream, to: to, flush: make(chan struct{}, 1)}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.reader = bufio.NewReaderSize(readerFunc(l.receive), readBufferSize)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchdog = time.AfterFunc(time.Until(handshakeDeadline), func() { l.fail(errNoAnswer) })
	return l
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (l *link) receive(p []byte) (int, error) {
	n, err := l.stream.Read(p)
	if errors.Is(err, io.EOF) {
		l.fail(errHungUp)
	} else if err != nil {
		l.fail(err)
	}
	l.mu.Lock()
	l.quietSince = time.Now()
	l.mu.Unlock()
	return n, err
}

// Read never crosses the end of a frame, so that it meets every header.
func (l *link) Read(p []byte) (int, error) {
	for l.frameLeft == 0 {
		header, err := l.reader.Peek(headerBytes)
		if err != nil {
			return 0, err
		}
		l.frameLeft = 4 + int(binary.BigEndian.Uint32(header))
		if l.timeout > 0 {
			err = l.takeHeader(header)
		} else {
			err = l.takeHandshake(header)
		}
		if err != nil {
			l.fail(err)
			return 0, err
		}
	}
	n, err := l.reader.Read(p[:min(len(p), l.frameLeft)])
	l.frameLeft -= n
	return n, err
}

func (l *link) takeHandshake(handshake []byte) error {
	if l.frameLeft < headerBytes || l.frameLeft > maxHandshake {
		return errNotZooKeeper
	}
	l.timeout = time.Duration(binary.BigEndian.Uint32(handshake[timeoutAt:])) * time.Millisecond
	l.sessionID = int64(binary.BigEndian.Uint64(handshake[sessionAt:]))
	return nil
}

// takeHeader takes the whole frame if that is not for the client.
func (l *link) takeHeader(header []byte) error {
	xid := int32(binary.BigEndian.Uint32(header[xidAt:]))
	if xid == watchEventXid {
		return nil
	}
	l.zxid = max(l.zxid, int64(binary.BigEndian.Uint64(header[zxidAt:])))
	binary.BigEndian.PutUint64(header[zxidAt:], 0)
	l.answered.Store(true)
	var frame []byte
	if xid == ownXid {
		frame, l.frameLeft = make([]byte, l.frameLeft), 0
		if _, err := io.ReadFull(l.reader, frame); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	if xid == ownXid {
		if len(l.own) == 0 || len(frame) < headerBytes {
			return errNotZooKeeper
		}
		l.own[0] <- frame[statusAt:]
		l.own = slices.Delete(l.own, 0, 1)
	}
	return nil
}

// exchange makes a request that the client has no call for, from its opcode on.
// It returns the reply from its status on, or nil if the link breaks first.
func (l *link) exchange(request wire.Record) []byte {
	reply := make(chan []byte, 1)
	l.send(append(wire.Record{}.Int32(int32(4+len(request))).Int32(ownXid), request...), reply)
	select {
	case body := <-reply:
		return body
	case <-l.ctx.Done():
		return nil
	}
}

// Write queues one whole frame. It never fails: a broken link shows in Read.
func (l *link) Write(frame []byte) (int, error) {
	l.send(frame, nil)
	return len(frame), nil
}

func (l *link) send(frame []byte, ownReply chan<- []byte) {
	defer signal(l.flush)
	l.mu.Lock()
	defer l.mu.Unlock()
	if ownReply != nil {
		l.own = append(l.own, ownReply)
	}
	l.out = append(l.out, frame...)
	if !l.greeted {
		l.greeted = true
		l.proof.reported = time.Now()
		binary.BigEndian.PutUint64(l.out[zxidAt:], uint64(l.zxid))
		return
	}
	if l.inFlight++; l.inFlight == 1 {
		l.quietSince = time.Now()
	}
	if !l.watching && l.ctx.Err() == nil {
		l.watching = true
		l.watchdog.Reset(l.maxSilence())
	}
}

// pump sends what Write has queued, all that is ready in one system call.
func (l *link) pump() {
	var sending []byte
	for {
		select {
		case <-l.flush:
		case <-l.ctx.Done():
			return
		}
		l.mu.Lock()
		sending, l.out = l.out, sending[:0]
		l.mu.Unlock()
		if len(sending) == 0 {
			continue
		}
		if _, err := l.stream.Write(sending); err != nil {
			// The reader fails too, and may have the better reason: a TLS alert.
			return
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// established ends the handshake's deadline.
func (l *link) established() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchdog.Stop()
	l.watchdog = time.AfterFunc(l.maxSilence(), l.checkSilence)
	l.watching = true
}

// maxSilence leaves a quarter of the timeout to renew the lease elsewhere, when
// the request that goes unanswered is the next heartbeat.
func (l *link) maxSilence() time.Duration { return l.timeout / 8 }

func (l *link) checkSilence() {
	l.mu.Lock()
	left := l.maxSilence() - l.silenceLocked()
	l.watching = l.inFlight > 0 && left > 0 && l.ctx.Err() == nil
	if l.watching {
		l.watchdog.Reset(left)
	}
	l.mu.Unlock()
	if left <= 0 {
		l.fail(fmt.Errorf("the server has not answered for %v", l.maxSilence()))
	}
}

// silence returns how long the server has owed a reply and sent nothing.
func (l *link) silence() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silenceLocked()
}

func (l *link) silenceLocked() time.Duration {
	if l.inFlight == 0 {
		return 0
	}
	return time.Since(l.quietSince)
}

// noteAnswer records that a request begun at sent has been answered.
func (l *link) noteAnswer(sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.proof.note(sent, time.Now(), l.timeout)
}

// leaseDeadline returns what an acknowledged write, begun at sent, has proved.
func (l *link) leaseDeadline(sent time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.proof.deadline(sent, l.timeout)
}

func (l *link) fail(reason error) {
	l.cancel(reason)
	// The socket, not the stream: closing TLS would wait on a silent server.
	_ = l.Conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchdog.Stop()
}

func (l *link) Close() error {
	l.fail(net.ErrClosed)
	return nil
}

// The client's own deadlines are far too long, and cost two timers a request.

func (*link) SetReadDeadline(time.Time) error  { return nil }
func (*link) SetWriteDeadline(time.Time) error { return nil }
