package session

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = time.Second
	// A starting server may accept a connection and never answer, so an attempt
	// is short at first. It grows while attempts time out, for slow networks.
	firstPatience = 500 * time.Millisecond
	maxPatience   = 8 * time.Second
)

var errNoAnswer = errors.New("timeout: no answer")

// A target is one address of a server.
type target struct {
	server  string // as the user wrote it
	address string
}

func (t target) String() string {
	if t.server == t.address {
		return t.server
	}
	return t.server + " (" + t.address + ")"
}

// A dialer goes round the servers until one accepts a connection. All but
// reasons belongs to go-zookeeper's connection loop.
type dialer struct {
	config *Config

	servers   []string            // in this session's own order
	next      int                 // index into servers
	left      int                 // servers not yet tried in this pass
	targets   []target            // the untried addresses of the current server
	addresses map[string][]string // each server's last good look-up
	last      string              // the address that was tried last
	backoff   time.Duration
	patience  time.Duration
	timedOut  bool // in this pass

	mu      sync.Mutex
	reasons map[target]error
}

func newDialer(config *Config) *dialer {
	d := &dialer{
		config:    config,
		servers:   shuffled(config.Servers),
		addresses: map[string][]string{},
		reasons:   map[target]error{},
	}
	d.reset()
	return d
}

func shuffled(list []string) []string {
	list = slices.Clone(list)
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// reset starts a pass without delay, as befits a connection that has worked.
func (d *dialer) reset() {
	d.left, d.backoff, d.patience, d.timedOut = len(d.servers), firstBackoff, firstPatience, false
}

// dial makes one attempt, of at most limit, after a pause of at most a quarter
// of limit if a whole pass has failed. The link's handshake shares that time.
func (d *dialer) dial(ctx context.Context, limit time.Duration) (*link, error) {
	if len(d.targets) == 0 && d.left == 0 {
		d.startPass(ctx, min(limit/4, maxBackoff))
	}
	limit = min(limit, d.patience)
	if len(d.targets) == 0 {
		if err := d.resolveNext(ctx, limit); err != nil {
			return nil, err
		}
	}
	to := d.targets[0]
	d.targets, d.last = d.targets[1:], to.address
	d.attempting(to)
	l, err := d.connect(ctx, to, time.Now().Add(limit))
	if err != nil {
		d.failed(to, err)
	}
	return l, err
}

func (d *dialer) startPass(ctx context.Context, maxPause time.Duration) {
	d.backoff = min(2*d.backoff, maxPause)
	select {
	case <-time.After(d.backoff/2 + rand.N(d.backoff/2+1)):
	case <-ctx.Done():
	}
	if d.timedOut {
		d.patience = min(2*d.patience, maxPatience)
	}
	d.left, d.timedOut = len(d.servers), false
}

// resolveNext moves on to the next server and looks its name up afresh.
func (d *dialer) resolveNext(ctx context.Context, limit time.Duration) error {
	server := d.servers[d.next]
	d.next, d.left = (d.next+1)%len(d.servers), d.left-1
	whole := target{server, server}
	host, port, _ := net.SplitHostPort(server) // ParseServers wrote it
	if d.config.Dial != nil || isIP(host) {
		d.targets = []target{whole}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	d.attempting(whole)
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		d.failed(whole, err)
		// The last addresses serve on, so that an outage of DNS costs no lock.
		if ips = d.addresses[server]; ips == nil {
			return err
		}
	}
	d.forget(whole)
	d.addresses[server] = ips
	for _, ip := range shuffled(ips) {
		to := target{server, net.JoinHostPort(ip, port)}
		if to.address == d.last {
			d.targets = append(d.targets, to)
		} else {
			d.targets = slices.Insert(d.targets, 0, to)
		}
	}
	return nil
}

func (d *dialer) connect(ctx context.Context, to target, deadline time.Time) (*link, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	dial := d.config.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	socket, err := dial(ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	stream := socket
	if d.config.TLS != nil {
		config := d.config.TLS.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(to.server)
		}
		secure := tls.Client(socket, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		stream = secure
	}
	return newLink(to, socket, stream, deadline), nil
}

// attempting gives to a reason in case the caller stops waiting meanwhile.
func (d *dialer) attempting(to target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reasons[to] == nil {
		d.reasons[to] = errNoAnswer
	}
}

func (d *dialer) failed(to target, err error) {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		// Reworded, so that it does not pass for the caller's own deadline.
		err = fmt.Errorf("%w (%s)", errNoAnswer, err.Error())
	}
	d.timedOut = d.timedOut || errors.Is(err, errNoAnswer)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reasons[to] = err
}

func (d *dialer) forget(to target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.reasons, to)
}

// explain returns why each server has failed, and whether every one of them
// showed a certificate that we refuse, which trying again will not mend.
func (d *dialer) explain() (untrusted bool, reasons error) {
	d.mu.Lock()
	known := maps.Clone(d.reasons)
	d.mu.Unlock()
	var all []error
	for _, server := range d.config.Servers {
		before := len(all)
		for to, err := range known {
			if to.server == server {
				all = append(all, fmt.Errorf("%s: %w", to, err))
			}
		}
		if len(all) == before {
			all = append(all, fmt.Errorf("%s: not tried yet", server))
		}
	}
	return !slices.ContainsFunc(all, func(err error) bool {
		_, refused := errors.AsType[*tls.CertificateVerificationError](err)
		return !refused
	}), errors.Join(all...)
}
