package rolling

import (
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/test/rolling/agent"
)

// A service is one client of either version, which lasts as long as its test.
type service struct {
	name string
	rpc  *rpc.Client
}

func needServer(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a server")
	}
}

func startReleased(t *testing.T) service {
	needServer(t)
	cmd := exec.Command(releasedAgent, ensemble.Servers())
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	require.NoError(t, err)
	replies, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	s := service{"released", rpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{replies, requests})}
	t.Cleanup(func() {
		assert.NoError(t, s.rpc.Close())
		assert.NoError(t, cmd.Wait())
	})
	return s
}

func connect(t *testing.T) *zklock.Client {
	needServer(t)
	return testbed.Real(ensemble.Servers()).Connect(t)
}

func startCurrent(t *testing.T) service {
	client := connect(t)
	near, far := net.Pipe()
	served := make(chan error)
	go func() { served <- agent.Serve(client, far) }()
	s := service{"current", rpc.NewClient(near)}
	t.Cleanup(func() {
		assert.NoError(t, s.rpc.Close())
		assert.NoError(t, <-served)
	})
	return s
}

// bothWays runs test with each version in each role.
func bothWays(t *testing.T, test func(t *testing.T, first, second service)) {
	t.Parallel()
	released, current := startReleased(t), startCurrent(t)
	t.Run("released first", func(t *testing.T) { test(t, released, current) })
	t.Run("current first", func(t *testing.T) { test(t, current, released) })
}

// A pending is a call that is under way.
type pending[T any] struct{ *rpc.Call }

func (s service) begin[T any](method string, argument any) pending[T] {
	return pending[T]{s.rpc.Go("Agent."+method, argument, new(T), nil)}
}

func (p pending[T]) result(t *testing.T) T {
	t.Helper()
	require.NoError(t, testbed.Receive(t, p.Done, p.ServiceMethod).Error)
	return *p.Reply.(*T) //nolint:forcetypeassert // begin made it
}

func (s service) call[T any](t *testing.T, method string, argument any) T {
	t.Helper()
	return s.begin[T](method, argument).result(t)
}

// request asks for a lock in the service's name. A semaphore has one permit.
func (s service) request(kind agent.Type, path string) agent.Request {
	return agent.Request{Type: kind, Path: path, Limit: 1, Owner: s.name}
}

func (s service) lock(t *testing.T, r agent.Request) agent.Grant {
	t.Helper()
	grant := s.call[agent.Grant](t, "Lock", r)
	require.NotZero(t, grant.Hold, "%s was refused: %+v", s.name, grant)
	return grant
}

func (s service) try(t *testing.T, r agent.Request) agent.Grant {
	t.Helper()
	r.Try = true
	return s.call[agent.Grant](t, "Lock", r)
}

func (s service) unlock(t *testing.T, grant agent.Grant) {
	t.Helper()
	s.call[bool](t, "Unlock", grant.Hold)
}

// awaitLine waits until the service sees n contenders, and returns them.
func (s service) awaitLine(t *testing.T, path string, n int) (line []agent.Contender) {
	t.Helper()
	testbed.Await(t, "the line to form", func() bool {
		line = s.call[[]agent.Contender](t, "Contenders", path)
		return len(line) == n
	})
	return line
}
