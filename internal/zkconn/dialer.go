package zkconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

const (
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = time.Second
	// A starting server may accept a connection and never answer, so the next attempt
	// starts soon. That time grows while attempts outlast it, for slow networks.
	firstPatience = 500 * time.Millisecond
	maxPatience   = 8 * time.Second
	// soundLife is how long an idle link must last to show that its server works.
	soundLife = 100 * time.Millisecond
)

// A dialer goes round the servers, nearest first, until one accepts a handshake.
// Attempts start one after another, and a slow one goes on beside the next.
// go-zookeeper's connection loop owns it.
type dialer struct {
	ctx      context.Context
	config   *Config
	running  *sync.WaitGroup
	reasons  *reasons
	resolver *resolver

	distance map[target]int // 0 for the nearest; nil until measured
	tried    map[target]int // the number of each one's last attempt, since a link last worked
	attempts int
	backoff  time.Duration
	patience time.Duration
	race     *race
}

// A race is the attempts for one link.
type race struct {
	ctx      context.Context
	finish   context.CancelFunc
	outcomes chan outcome
	// floor is taken to resume a session, since a later handshake would move the
	// session away from the winner.
	floor chan struct{}
}

type outcome struct {
	attempt int
	link    *Link
	err     error
}

func newDialer(ctx context.Context, config *Config, running *sync.WaitGroup, pause time.Duration) *dialer {
	d := &dialer{ctx: ctx, config: config, running: running, tried: map[target]int{}, backoff: pause, patience: firstPatience}
	d.reasons = &reasons{servers: config.Servers}
	d.resolver = newResolver(config, d.reasons, running)
	return d
}

// lost notes that a link has broken. If it had worked, the next pass starts at
// once, with the other servers.
func (d *dialer) lost(l *Link, served bool) {
	d.reasons.set(l.target, l.Err())
	if served || time.Since(l.Handshake) >= soundLife {
		d.tried, d.backoff = map[target]int{l.target: d.attempts}, 0
		d.patience = max(firstPatience, 2*l.ShakeTime)
	}
}

// pass tries each server once, after a pause of at most a quarter of limit, and
// gives each at most limit. Its error is one that trying again will not mend.
func (d *dialer) pass(hello wire.Hello, limit time.Duration) (*Link, error) {
	if d.race == nil {
		d.race = &race{outcomes: make(chan outcome), floor: make(chan struct{}, 1)}
		d.race.ctx, d.race.finish = context.WithCancel(d.ctx)
	}
	pause := min(d.backoff, limit/4)
	d.backoff = min(max(2*d.backoff, firstBackoff), maxBackoff)
	if o, _ := d.await(0, pause/2+rand.N(pause/2+1)); o.link != nil || o.err != nil {
		return o.link, o.err
	}
	patience, r := min(d.patience, limit), d.race
	for _, to := range d.order(d.resolver.targets(d.ctx)) {
		d.attempts++
		attempt := d.attempts
		d.tried[to] = attempt
		d.running.Go(func() { d.attempt(r, attempt, to, hello, patience) })
		o, outlasted := d.await(attempt, patience)
		if o.link != nil || o.err != nil {
			return o.link, o.err
		}
		if outlasted {
			d.patience = min(2*patience, maxPatience)
		}
	}
	return nil, nil //nolint:nilnil // no server has answered yet
}

// await returns the outcome that ends the race, or none once the given attempt has
// failed or limit has passed.
func (d *dialer) await(attempt int, limit time.Duration) (final outcome, outlasted bool) {
	for timeout := time.After(limit); ; {
		select {
		case o := <-d.race.outcomes:
			if o.link != nil || errors.Is(o.err, ErrExpired) || errors.Is(o.err, ErrPermission) {
				d.race.finish()
				d.race = nil
				return o, false
			}
			if o.attempt == attempt {
				return outcome{}, errors.Is(o.err, errNoAnswer)
			}
		case <-timeout:
			return outcome{}, true
		case <-d.ctx.Done():
			return outcome{}, false
		}
	}
}

// order puts first the targets that have not failed lately, and among those the nearest.
func (d *dialer) order(targets []target) []target {
	if d.distance == nil && len(targets) > 1 {
		d.distance = d.measure(targets)
	}
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
	slices.SortStableFunc(targets, func(a, b target) int {
		return cmp.Or(cmp.Compare(d.tried[a], d.tried[b]), cmp.Compare(d.distance[a], d.distance[b]))
	})
	return targets
}

func (d *dialer) attempt(r *race, attempt int, to target, hello wire.Hello, patience time.Duration) {
	ctx, cancel := context.WithTimeoutCause(r.ctx, maxPatience, errNoAnswer)
	defer cancel()
	l, err := d.open(ctx, to)
	if err == nil {
		if err = r.shakeHands(ctx, l, hello, patience); err != nil {
			l.Break(err)
			l = nil
		}
	}
	if err != nil && r.ctx.Err() == nil {
		d.reasons.set(to, err)
	}
	select {
	case r.outcomes <- outcome{attempt, l, err}:
	case <-r.ctx.Done():
		if l != nil {
			l.Break(net.ErrClosed) // its session has no node, and expires
		}
	}
}

func (r *race) shakeHands(ctx context.Context, l *Link, hello wire.Hello, patience time.Duration) (err error) {
	if hello.Session != 0 {
		select {
		case r.floor <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		defer func() {
			if err != nil {
				<-r.floor
			}
		}()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, errNoAnswer)
		defer cancel()
	}
	stop := context.AfterFunc(ctx, func() { l.Break(context.Cause(ctx)) })
	if err = l.shakeHands(hello); !stop() {
		return context.Cause(ctx)
	}
	return err
}

// open returns a link that is ready for its handshake. The credentials come first,
// since a handshake renews the session whether or not any follow.
func (d *dialer) open(ctx context.Context, to target) (*Link, error) {
	var sasl SASLExchange
	if d.config.SASL != nil {
		d.reasons.expect(to, errNoCredentials)
		var err error
		d.reasons.starting.Add(1)
		sasl, err = d.config.SASL(ctx, to.host())
		if d.reasons.starting.Add(-1); err != nil {
			return nil, err
		}
	}
	d.reasons.expect(to, errNoAnswer)
	socket, stream, err := d.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	l := newLink(to, socket, stream)
	l.sasl = sasl
	return l, nil
}

func (d *dialer) dial(ctx context.Context, to target) (socket, stream net.Conn, err error) {
	dial := d.config.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	if socket, err = dial(ctx, "tcp", to.address); err != nil || d.config.TLS == nil {
		return socket, socket, err
	}
	config := d.config.TLS.Clone()
	config.ServerName = cmp.Or(config.ServerName, to.host())
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return socket, secure, nil
}
