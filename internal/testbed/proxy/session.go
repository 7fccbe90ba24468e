package proxy

import (
	"context"
	"maps"

	"github.com/zklock/zklock/internal/wire"
)

// A session is what it takes to resume one.
type session struct {
	network, address string
	password         []byte
}

// EndSessions takes over each session that was opened through the proxy and closes it, which its client
// sees as expiry. It works during a cut too, and leaves that in force.
func (p *Proxy) EndSessions(ctx context.Context) error {
	var sessions map[int64]session
	var wasCut bool
	p.locked(func() {
		// The cut keeps the client from taking its session back half-way.
		sessions, wasCut, p.cut = maps.Clone(p.sessions), p.cut, true
		p.dropLocked()
	})
	defer p.locked(func() { p.cut = wasCut })
	for id, s := range sessions {
		if err := p.endSession(ctx, id, s); err != nil {
			return err
		}
		p.locked(func() { delete(p.sessions, id) })
	}
	return nil
}

func (p *Proxy) endSession(ctx context.Context, id int64, s session) error {
	conn, err := p.upstream(ctx, s.network, s.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	ask := func(request wire.Record) ([]byte, error) {
		if _, err := conn.Write(wire.AppendFrame(nil, request)); err != nil {
			return nil, err
		}
		return wire.ReadFrame(conn, maxFrameBytes)
	}
	reply, err := ask(wire.Record{}.Hello(wire.Hello{TimeoutMillis: 30_000, Session: id, Password: s.password}))
	if err != nil || (&wire.Decoder{Rest: reply}).Welcome().Session == 0 {
		return err
	}
	_, err = ask(wire.Record{}.Int32(1).Int32(int32(wire.OpClose)))
	return err
}
