package zkconn

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

const (
	maxWelcomeBytes = 248
	// configPath lists the servers, as the one that answers knows them.
	configPath = "/zookeeper/config"
)

// shakeHands opens or resumes a session. Breaking the link interrupts it.
func (l *Link) shakeHands(hello wire.Hello) error {
	l.Handshake = time.Now()
	_, _ = l.stream.Write(wire.AppendFrame(nil, wire.Record{}.Hello(hello))) // reading fails too
	body, err := l.readFrame(maxWelcomeBytes)
	if errors.Is(err, errHungUp) {
		return fmt.Errorf("%w (has it no quorum, too many connections, or other TLS settings?)", err)
	}
	if err != nil {
		return err
	}
	welcome := body.Welcome()
	expired := welcome.Session == 0 || welcome.TimeoutMillis <= 0
	switch {
	case body.Truncated, hello.Session == 0 && expired:
		return errNotZooKeeper
	case hello.Session != 0 && (expired || welcome.Session != hello.Session):
		// With another id it is another session, which has none of our nodes.
		return ErrExpired
	}
	l.Session, l.password = welcome.Session, welcome.Password
	l.Timeout, l.ShakeTime = time.Duration(welcome.TimeoutMillis)*time.Millisecond, time.Since(l.Handshake)
	l.latency = l.ShakeTime
	return nil
}

// ask makes a request and reads its reply. It is for a link that nobody else has yet.
func (l *Link) ask(code wire.Opcode, body wire.Record) (reply Reply, err error) {
	l.Queue(code, body, func(r Reply) { reply = r })
	l.Flush()
	for err == nil && reply.Body == nil {
		err = l.deliver(func(wire.Event) {})
	}
	return reply, err
}

// greet readies the link for use. It authenticates, and learns what kind of
// ensemble this is.
func (l *Link) greet(e *Ensemble) error {
	if err := l.authenticate(e.Digest); err != nil {
		return err
	}
	// ZooKeeper 3.5 hangs up over a multiRead. Here that costs no caller anything.
	var config Reply
	l.Queue(wire.OpGetData, wire.Record{}.Op(wire.Op{Code: wire.OpGetData, Path: configPath}), func(r Reply) { config = r })
	var err error
	if l.MultiRead = !e.lacksMultiRead.Load(); l.MultiRead {
		var probe Reply
		children := wire.Op{Code: wire.OpGetChildren, Path: configPath}
		if probe, err = l.ask(wire.OpMultiRead, wire.Record{}.MultiHeader(children.Code, -1).Op(children).MultiEnd()); probe.Status == wire.Unimplemented {
			e.lacksMultiRead.Store(true)
			return errHungUp
		}
	}
	for l.Flush(); err == nil && config.Body == nil; {
		err = l.deliver(func(wire.Event) {})
	}
	switch {
	case config.Status == wire.AuthRequired, config.Status == wire.AuthFailed:
		return StatusError(config.Status)
	case err != nil:
		return err
	case config.Status == wire.OK:
		l.Observers = strings.Contains(config.Body.Text(), ":observer")
	default:
		l.Observers = config.Status != wire.NoNode
	}
	return nil
}
