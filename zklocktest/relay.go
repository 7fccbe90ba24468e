package zklocktest

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// A Direction is the traffic that a stall holds up.
type Direction uint8

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// A pump copies one direction of a connection. It calls pass before each write.
type pump func(conn context.Context, dst io.Writer, src io.Reader, pass func() bool)

func plainPumps() (toServer, toClient pump) { return copyBytes, copyBytes }

// copyBytes is the pump that changes nothing.
func copyBytes(_ context.Context, dst io.Writer, src io.Reader, pass func() bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := src.Read(buffer)
		if n > 0 {
			if !pass() {
				return
			}
			if _, err := dst.Write(buffer[:n]); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// A relay forwards TCP connections to one address, unless it is cut or stalled.
// A stall loses nothing: like TCP, it delivers the bytes once the way is clear.
type relay struct {
	relayPlan
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	cut     bool
	stalled Direction
	changed chan struct{}
	conns   context.Context // ends when the present connections are dropped
	drop    context.CancelFunc
}

type relayPlan struct {
	listen, upstream string
	// dialFor is how long to keep trying upstream. A caller that was refused would
	// try again itself, but the relay has already accepted its connection.
	dialFor time.Duration
	delay   time.Duration // each way
	pumps   func() (toServer, toClient pump)
}

// newRelay returns a relay that is closed with the ensemble.
func (e *Ensemble) newRelay(plan relayPlan) (*relay, error) {
	r, err := newRelay(plan)
	if err == nil {
		e.own(r)
	}
	return r, err
}

func newRelay(plan relayPlan) (*relay, error) {
	listener, err := net.Listen("tcp", plan.listen)
	if err != nil {
		return nil, err
	}
	r := &relay{relayPlan: plan, listener: listener, changed: make(chan struct{})}
	r.conns, r.drop = context.WithCancel(context.Background())
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(client) })
		}
	})
	return r, nil
}

func (r *relay) addr() string { return r.listener.Addr().String() }
func (r *relay) port() int    { return r.listener.Addr().(*net.TCPAddr).Port } //nolint:forcetypeassert // it listens on TCP

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	r.mu.Lock()
	cut, conns := r.cut, r.conns
	r.mu.Unlock()
	if cut {
		return
	}
	ctx, hangUp := context.WithCancel(conns)
	defer hangUp()
	if !r.pass(ctx, ToServer) {
		return
	}
	server, err := net.Dial("tcp", r.upstream)
	for start := time.Now(); err != nil && time.Since(start) < r.dialFor && ctx.Err() == nil; {
		time.Sleep(poll)
		server, err = net.Dial("tcp", r.upstream)
	}
	if err != nil {
		r.pass(ctx, ToClient)
		return
	}
	defer server.Close()
	run := func(copyAll pump, dst io.Writer, src io.Reader, direction Direction) {
		defer hangUp()
		if r.delay > 0 {
			line, err := newDelayLine(r.delay)
			if err != nil {
				return
			}
			socket := src
			r.running.Go(func() { line.fill(ctx, socket) })
			src = line
		}
		copyAll(ctx, dst, src, func() bool { return r.pass(ctx, direction) })
		r.pass(ctx, direction) // a stall hides a hang-up too
	}
	toServer, toClient := r.pumps()
	r.running.Go(func() { run(toServer, server, client, ToServer) })
	r.running.Go(func() { run(toClient, client, server, ToClient) })
	<-ctx.Done()
}

// pass waits until direction is not stalled, and reports whether conn still lives.
func (r *relay) pass(conn context.Context, direction Direction) bool {
	for conn.Err() == nil {
		r.mu.Lock()
		stalled, changed := r.stalled&direction != 0, r.changed
		r.mu.Unlock()
		if !stalled {
			return true
		}
		select {
		case <-changed:
		case <-conn.Done():
		}
	}
	return false
}

func (r *relay) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *relay) dropLocked() {
	r.drop()
	r.conns, r.drop = context.WithCancel(context.Background())
}

func (r *relay) dropAll()          { r.change(r.dropLocked) }
func (r *relay) cutOff()           { r.change(func() { r.cut = true; r.dropLocked() }) }
func (r *relay) stall(d Direction) { r.change(func() { r.stalled |= d }) }
func (r *relay) heal()             { r.change(func() { r.cut, r.stalled = false, 0 }) }

// Close may be called more than once.
func (r *relay) Close() error {
	_ = r.listener.Close() // fails only the second time
	r.cutOff()
	r.running.Wait()
	return nil
}
