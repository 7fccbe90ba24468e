package zkconn

import (
	"errors"
	"fmt"

	"github.com/zklock/zklock/internal/wire"
)

// A SASLExchange authenticates one connection: see zklock.SASLExchange.
type SASLExchange interface {
	Step(challenge []byte) (response []byte, done bool, err error)
}

// authenticate must precede any other request: a server that requires it closes
// the session otherwise.
func (l *Link) authenticate(digest []byte) error {
	if l.sasl != nil {
		if err := l.runSASL(); err != nil {
			return err
		}
	}
	if digest == nil {
		return nil
	}
	reply, err := l.ask(wire.OpAuth, wire.Record{}.Int32(0).Text("digest").Bytes(digest))
	if err == nil && reply.Status == wire.AuthFailed {
		return fmt.Errorf("%w: the server refuses digest credentials", ErrPermission)
	}
	return errors.Join(err, StatusError(reply.Status))
}

func (l *Link) runSASL() error {
	var challenge []byte
	for {
		response, done, err := l.sasl.Step(challenge)
		if err != nil {
			return fmt.Errorf("%w: SASL with %s: %w", ErrPermission, l.Server, err)
		}
		if done && response == nil {
			return nil
		}
		reply, err := l.ask(wire.OpSASL, wire.Record{}.Bytes(response))
		switch {
		case err != nil:
			return err
		case reply.Status == wire.AuthFailed, reply.Status == wire.AuthRequired:
			return l.saslRefusal()
		case reply.Status != wire.OK, done:
			return StatusError(reply.Status)
		}
		if challenge = nil; (&wire.Decoder{Rest: reply.Body.Rest}).Int32() >= 0 {
			challenge = reply.Body.Bytes()
		}
	}
}

// saslRefusal adds what our own mechanisms can say about a refusal, for which a
// server gives no reason.
func (l *Link) saslRefusal() error {
	err := fmt.Errorf("%w: %s refuses the SASL credentials", ErrPermission, l.Server)
	if exchange, ok := l.sasl.(interface{ RefusalHint() string }); ok {
		return fmt.Errorf("%w: %s", err, exchange.RefusalHint())
	}
	return err
}
