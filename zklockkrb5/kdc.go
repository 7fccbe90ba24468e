package zklockkrb5

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"

	"github.com/zklock/zklock/internal/wire"
)

const (
	// kdcTimeout bounds one request, to all of a realm's KDCs together.
	kdcTimeout = 5 * time.Second
	// kdcStagger is how long a KDC is waited for before the next is asked as well.
	kdcStagger     = 250 * time.Millisecond
	maxAnswerBytes = 1 << 20
	maxDatagram    = 64 << 10
)

var errSilent = errors.New("no answer")

// ask returns the first answer from any of a realm's KDCs, over TCP or else UDP. If
// that is a refusal, the error is a [messages.KRBError]. gokrb5's own client takes
// no context, and waits out each silent KDC in turn.
func (m *mechanism) ask(ctx context.Context, realm string, request interface{ Marshal() ([]byte, error) }) ([]byte, error) {
	message, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	addrs, err := m.findKDCs(ctx, realm)
	if err != nil {
		return nil, err
	}

	type outcome struct {
		route  string
		answer []byte
		err    error
	}
	routes := 2 * len(addrs)
	outcomes := make(chan outcome, routes)
	var failures []string
	for started := 0; len(failures) < routes; {
		var impatient <-chan time.Time
		if started < routes {
			network, addr := []string{"tcp", "udp"}[started/len(addrs)], addrs[started%len(addrs)]
			attempts.Go(func() {
				answer, err := roundTrip(ctx, network, addr, message)
				outcomes <- outcome{addr + " over " + network, answer, err}
			})
			started, impatient = started+1, time.After(kdcStagger)
		}
		select {
		case <-impatient:
		case o := <-outcomes:
			if o.err == nil || isVerdict(o.err) {
				return o.answer, o.err
			}
			failures = append(failures, fmt.Sprintf("%s: %v", o.route, o.err))
		}
	}
	return nil, fmt.Errorf("no KDC of the realm %s can be reached (%s)", realm, strings.Join(failures, "; "))
}

func roundTrip(ctx context.Context, network, addr string, message []byte) (answer []byte, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		answer, err = converse(conn, network, message)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		if failure.Timeout() || ctx.Err() != nil {
			return nil, errSilent
		}
		return nil, failure.Err // without the addresses
	}
	var verdict messages.KRBError
	if err == nil && guard(func() error { return verdict.Unmarshal(answer) }) == nil {
		return nil, verdict
	}
	return answer, err
}

func converse(conn net.Conn, network string, message []byte) ([]byte, error) {
	if network == "tcp" { // framed by its length, as ZooKeeper's messages are
		if _, err := conn.Write(wire.AppendFrame(nil, message)); err != nil {
			return nil, err
		}
		return wire.ReadFrame(conn, maxAnswerBytes)
	}
	if _, err := conn.Write(message); err != nil {
		return nil, err
	}
	answer := make([]byte, maxDatagram)
	n, err := conn.Read(answer)
	return answer[:n], err
}

// isVerdict reports whether err is a KDC's last word, and not a trouble of its own.
func isVerdict(err error) bool {
	verdict, ok := errors.AsType[messages.KRBError](err)
	return ok && verdict.ErrorCode != errorcode.KDC_ERR_SVC_UNAVAILABLE &&
		verdict.ErrorCode != errorcode.KRB_ERR_RESPONSE_TOO_BIG && verdict.ErrorCode != errorcode.KRB_ERR_GENERIC
}
