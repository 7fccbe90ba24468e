package zklock_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zklock/zklock/internal/wire"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// A link carries one client's traffic a message at a time, to the real server and the fake alike,
// so that a test can count, delay or lose any step.
type link struct {
	upstream   dialFunc
	goroutines sync.WaitGroup

	requests      atomic.Int64 // without handshakes and pings
	notifications atomic.Int64 // watches that fired

	mu          sync.Mutex
	up          context.Context // the parent of every connection; ended while the link is down
	cut         context.CancelFunc
	credentials []byte // the latest session's id and password, as on the wire
	intercept   func(conn context.Context) (deliver bool)
}

func newLink(upstream dialFunc) *link {
	l := &link{upstream: upstream}
	l.up, l.cut = context.WithCancel(context.Background())
	return l
}

// setIntercept has fn called before each message is delivered, in either direction. It may wait
// until its context ends. If it returns false, the message is lost and its connection cut.
func (l *link) setIntercept(fn func(conn context.Context) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.intercept = fn
}

// setUp cuts every connection, and then accepts or refuses new ones.
func (l *link) setUp(up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
	if up {
		l.up, l.cut = context.WithCancel(context.Background())
	}
}

func (l *link) close() {
	l.setUp(false)
	l.goroutines.Wait()
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	server, err := l.upstream(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up.Err() != nil {
		return nil, errors.Join(errors.New("the link is down"), server.Close())
	}
	client, near := net.Pipe()
	conn, cut := context.WithCancel(l.up)
	l.goroutines.Go(func() {
		<-conn.Done()
		_, _ = near.Close(), server.Close()
	})
	l.forward(conn, cut, near, server, l.noteRequest)
	l.forward(conn, cut, server, near, l.noteReply)
	return client, nil
}

// forward reads ahead of delivery, as a socket's buffer would, so that a delay blocks no sender.
func (l *link) forward(conn context.Context, cut func(), from, to net.Conn, note func(frame []byte, handshake bool)) {
	frames := make(chan []byte, 256)
	l.goroutines.Go(func() {
		defer close(frames)
		for reader, handshake := bufio.NewReader(from), true; ; handshake = false {
			frame, err := wire.ReadFrame(reader, wire.MaxRequestBytes)
			if err != nil {
				return
			}
			note(frame, handshake)
			select {
			case frames <- frame:
			case <-conn.Done():
			}
		}
	})
	l.goroutines.Go(func() {
		defer cut()
		for frame := range frames {
			l.mu.Lock()
			intercept := l.intercept
			l.mu.Unlock()
			if intercept != nil && !intercept(conn) || conn.Err() != nil {
				return
			}
			if _, err := to.Write(wire.AppendFrame(nil, frame)); err != nil {
				return
			}
		}
	})
}

const notificationXid, pingXid = -1, -2

func xid(frame []byte) int32 { return int32(binary.BigEndian.Uint32(frame)) }

func (l *link) noteRequest(frame []byte, handshake bool) {
	if !handshake && xid(frame) != pingXid {
		l.requests.Add(1)
	}
}

func (l *link) noteReply(frame []byte, handshake bool) {
	if handshake {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.credentials = frame[8:36] // after the protocol version and the timeout
	} else if xid(frame) == notificationXid {
		l.notifications.Add(1)
	}
}

// stallAt holds back the nth message from now, counting from 0, until resume is called.
func (l *link) stallAt(n int) (reached <-chan struct{}, resume func()) {
	var seen atomic.Int64
	stalled, resumed := make(chan struct{}), make(chan struct{})
	l.setIntercept(func(conn context.Context) bool {
		if seen.Add(1) == int64(n)+1 {
			close(stalled)
			select {
			case <-resumed:
			case <-conn.Done():
			}
		}
		return true
	})
	return stalled, sync.OnceFunc(func() { close(resumed) })
}

// endSession takes over the client's session and closes it, which the client sees as expiry.
func (l *link) endSession(ctx context.Context, address string) error {
	l.setUp(false)
	defer l.setUp(true)
	conn, err := l.upstream(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	const timeoutMillis = 30_000
	versionAndZxid := make([]byte, 12)
	l.mu.Lock()
	handshake := slices.Concat(binary.BigEndian.AppendUint32(versionAndZxid, timeoutMillis), l.credentials)
	l.mu.Unlock()
	closeSession := []byte{0, 0, 0, 1, 0xff, 0xff, 0xff, 0xf5} // xid 1, operation -11
	for _, request := range [][]byte{handshake, closeSession} {
		if _, err := conn.Write(wire.AppendFrame(nil, request)); err != nil {
			return err
		}
		if _, err := wire.ReadFrame(conn, wire.MaxRequestBytes); err != nil {
			return err
		}
	}
	return nil
}
