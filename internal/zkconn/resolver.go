package zkconn

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/bell"
)

// lookupWait is how long a pass waits for names while it has other addresses to try.
const lookupWait = 50 * time.Millisecond

// A target is one address of a server.
type target struct {
	server  string // as the user wrote it
	address string
}

func (t target) host() string {
	host, _, _ := net.SplitHostPort(t.server) // ParseServers wrote it
	return host
}

func (t target) String() string {
	if t.server == t.address {
		return t.server
	}
	return t.server + " (" + t.address + ")"
}

// A resolver looks the servers' names up side by side, afresh for each pass. A name's
// last addresses serve on, so that an outage of DNS costs no lock.
type resolver struct {
	reasons *reasons
	running *sync.WaitGroup
	names   []target
	news    bell.Bell

	mu      sync.Mutex
	known   map[string][]target // by server
	looking map[target]bool
}

func newResolver(config *Config, reasons *reasons, running *sync.WaitGroup) *resolver {
	r := &resolver{reasons: reasons, running: running, news: bell.New(), known: map[string][]target{}, looking: map[target]bool{}}
	for _, server := range config.Servers {
		if whole := (target{server, server}); config.Dial != nil || isIP(whole.host()) {
			r.known[server] = []target{whole}
		} else {
			r.names = append(r.names, whole)
		}
	}
	return r
}

func (r *resolver) targets(ctx context.Context) []target {
	r.mu.Lock()
	for _, name := range r.names {
		if !r.looking[name] {
			r.looking[name] = true
			r.running.Go(func() { r.lookUp(ctx, name) })
		}
	}
	r.mu.Unlock()
	var enough <-chan time.Time
	for {
		targets, complete := r.snapshot()
		if complete {
			return targets
		}
		if len(targets) > 0 && enough == nil {
			enough = time.After(lookupWait)
		}
		select {
		case <-r.news:
		case <-enough:
			return targets
		}
	}
}

func (r *resolver) snapshot() (targets []target, complete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addresses := range r.known {
		targets = append(targets, addresses...)
	}
	return targets, len(r.looking) == 0
}

func (r *resolver) lookUp(ctx context.Context, name target) {
	ctx, cancel := context.WithTimeout(ctx, maxPatience)
	defer cancel()
	r.reasons.expect(name, errNoAnswer)
	host, port, _ := net.SplitHostPort(name.server)
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	r.reasons.set(name, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.looking, name); err == nil {
		r.known[name.server] = nil
		for _, ip := range ips {
			r.known[name.server] = append(r.known[name.server], target{name.server, net.JoinHostPort(ip, port)})
		}
	}
	r.news.Ring()
}
