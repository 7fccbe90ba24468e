package zklocktest

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

// A Link is a proxy between clients and every server of an ensemble. Give each
// client its own, and a fault hits that client alone. It does not carry TLS.
// Four-letter commands such as srvr share its delays and faults, but are no [Request].
// It is safe for concurrent use.
type Link struct {
	ensemble *Ensemble
	relays   []*relay

	mu       sync.Mutex
	sessions map[int64][]byte // the password of each
	conns    []*linkConn      // those with a session, oldest first
	traps    []*Trap
	observe  func(Request)
}

// NewLink returns a healthy link, which is closed with the ensemble.
// It adds no delay, whatever the zones.
func (e *Ensemble) NewLink() (*Link, error) {
	return e.newLink(func(int) time.Duration { return 0 })
}

// NewLinkInZone returns a link for a client beside the given server. Its traffic
// with the others is delayed as [WithZoneDelay] says.
func (e *Ensemble) NewLinkInZone(zone int) (*Link, error) {
	if zone < 0 || zone >= e.Size() {
		return nil, fmt.Errorf("zklocktest: there is no zone %d: the zones are those of servers 0 to %d", zone, e.Size()-1)
	}
	return e.newLink(func(server int) time.Duration { return e.delayBetween(zone, server) })
}

func (e *Ensemble) newLink(delayTo func(server int) time.Duration) (*Link, error) {
	l := &Link{ensemble: e, sessions: map[int64][]byte{}}
	for i := range e.servers {
		r, err := e.newRelay(relayPlan{listen: loopback(0), upstream: e.Addr(i), delay: delayTo(i), pumps: func() (pump, pump) {
			c := &linkConn{link: l, server: i}
			return c.forwardRequests, c.forwardReplies
		}})
		if err != nil {
			return nil, fmt.Errorf("zklocktest: %w", err)
		}
		l.relays = append(l.relays, r)
	}
	return l, nil
}

// Servers returns the connect string that leads through the link.
func (l *Link) Servers() string { return connectString(len(l.relays), l.Addr) }

// Addr returns the address that leads through the link to server i.
func (l *Link) Addr(i int) string { return l.relays[i].addr() }

// Server returns the server of the link's newest live connection, or -1.
func (l *Link) Server() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range slices.Backward(l.conns) {
		if c.ctx.Err() == nil {
			return c.server
		}
	}
	return -1
}

func (l *Link) each(servers []int, change func(*relay)) {
	for i, r := range l.relays {
		if len(servers) == 0 || slices.Contains(servers, i) {
			change(r)
		}
	}
}

// Cut closes the connections to the given servers, or to all, and closes new ones
// at once until Heal.
func (l *Link) Cut(servers ...int) { l.each(servers, (*relay).cutOff) }

// Drop closes the present connections, and lets new ones through.
func (l *Link) Drop() { l.each(nil, (*relay).dropAll) }

// Stall silently holds up the traffic to or from the given servers, or all, on
// new connections too. Heal delivers it.
func (l *Link) Stall(direction Direction, servers ...int) {
	l.each(servers, func(r *relay) { r.stall(direction) })
}

// Heal ends the cuts and stalls of the given servers, or of all.
func (l *Link) Heal(servers ...int) { l.each(servers, (*relay).heal) }

// Close frees the link before its ensemble is closed.
func (l *Link) Close() error {
	var errs []error
	l.each(nil, func(r *relay) { errs = append(errs, r.Close()) })
	return errors.Join(errs...)
}

// Expire ends every session that was opened through the link, also while it is
// cut. It does so at once, by closing them from outside, so their holders cannot
// be told first. To see that, stall the link until the timeout has passed.
func (l *Link) Expire() error {
	l.mu.Lock()
	sessions := maps.Clone(l.sessions)
	l.mu.Unlock()
	for id, password := range sessions {
		if err := l.ensemble.closeSession(id, password); err != nil {
			return err
		}
		l.mu.Lock()
		delete(l.sessions, id)
		l.mu.Unlock()
	}
	return nil
}

// Observe calls f with each request that a client sends from now on, before any
// trap sees it. f may be called concurrently; nil stops it.
func (l *Link) Observe(f func(Request)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observe = f
}

// A linkConn follows the frames of one connection.
type linkConn struct {
	link   *Link
	server int
	ctx    context.Context
	doomed sync.Map // xid → *Trap, for replies that are to be lost
}

func (c *linkConn) forwardRequests(ctx context.Context, dst io.Writer, src io.Reader, pass func() bool) {
	reader := bufio.NewReaderSize(src, 32<<10)
	if startsWithText(reader) {
		copyBytes(ctx, dst, reader, pass)
		<-ctx.Done() // the sender may close its half, and still expect the answer
		return
	}
	forwardFrames(dst, reader, pass, func([]byte) {}, func(frame []byte, flush func()) bool {
		xid, request := decodeRequest(frame)
		trap := c.link.inspect(ctx, request)
		switch {
		case trap == nil:
		case trap.action == CutBefore:
			flush()
			trap.cut()
			return false
		case trap.action == CutAfter:
			c.doomed.Store(xid, trap)
			context.AfterFunc(ctx, trap.cut) // the connection may break by itself first
		default:
			flush()
			trap.hold(ctx)
		}
		return true
	})
}

func (c *linkConn) forwardReplies(ctx context.Context, dst io.Writer, src io.Reader, pass func() bool) {
	c.ctx = ctx
	reader := bufio.NewReaderSize(src, 32<<10)
	if startsWithText(reader) {
		copyBytes(ctx, dst, reader, pass)
		return
	}
	forwardFrames(dst, reader, pass, c.noteSession, func(frame []byte, flush func()) bool {
		trap, doomed := c.doomed.LoadAndDelete((&wire.Decoder{Rest: frame}).Int32())
		if doomed {
			flush()
			trap.(*Trap).cut() //nolint:forcetypeassert // the map holds nothing else
		}
		return !doomed
	})
}

func (c *linkConn) noteSession(handshake []byte) {
	id, password := decodeSession(handshake)
	if id == 0 {
		return
	}
	l := c.link
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sessions[id] = password
	l.conns = append(slices.DeleteFunc(l.conns, func(old *linkConn) bool { return old.ctx.Err() != nil }), c)
}

// startsWithText tells a four-letter command, or its answer, from a handshake,
// whose length starts with a zero byte.
func startsWithText(r *bufio.Reader) bool {
	start, err := r.Peek(4)
	return err == nil && start[0] != 0
}

// maxFrame leaves it to servers and clients to refuse what they find too long.
const maxFrame = 1 << 28

// forwardFrames shows the first frame to greet, and forwards each later one that
// allow approves of. It stops at the first that it does not.
func forwardFrames(dst io.Writer, reader *bufio.Reader, pass func() bool, greet func([]byte), allow func(frame []byte, flush func()) bool) {
	var out []byte
	broken := false
	flush := func() {
		if len(out) > 0 && !broken {
			if broken = !pass(); !broken {
				_, err := dst.Write(out)
				broken = err != nil
			}
		}
		out = out[:0]
	}
	defer flush()
	for first := true; !broken; first = false {
		frame, err := wire.ReadFrame(reader, maxFrame)
		if err != nil {
			return
		}
		if first {
			greet(frame)
		} else if !allow(frame, flush) {
			return
		}
		if out = wire.AppendFrame(out, frame); !frameBuffered(reader) {
			flush()
		}
	}
}

func frameBuffered(r *bufio.Reader) bool {
	length, _ := r.Peek(min(4, r.Buffered())) // cannot fail within the buffer
	return len(length) == 4 && r.Buffered()-4 >= int(binary.BigEndian.Uint32(length))
}
