// Package agent takes locks on request. It is compiled against both the first
// release and the working tree, so it uses only the API that they share.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"sync"
	"time"

	"github.com/zklock/zklock"
)

// A Type is a type of lock, with its options.
type Type string

// The types.
const (
	Mutex          Type = "Mutex"
	ReentrantMutex Type = "ReentrantMutex"
	Lingering      Type = "Lingering"
	Kazoo          Type = "Kazoo"
	Writer         Type = "Writer"
	Reader         Type = "Reader"
	All            Type = "All"
	Semaphore      Type = "Semaphore"
)

// A Request asks for a lock.
type Request struct {
	Type  Type
	Path  string
	Limit int // of a semaphore
	Owner string
	Try   bool
}

// A Grant answers a Request. Without a hold, it names the refusal.
type Grant struct {
	Hold                  int
	Token                 int64
	Locked, LimitMismatch bool
}

// A Contender is what both versions say of one.
type Contender struct {
	Owner, Mode      string
	Holding, Revoked bool
}

// An Agent is a client whose methods have the form that net/rpc asks for.
type Agent struct {
	ctx    context.Context
	client *zklock.Client

	mu    sync.Mutex
	last  int
	holds map[int]*zklock.Hold
}

// Serve answers the calls on conn until it is closed.
func Serve(client *zklock.Client, conn io.ReadWriteCloser) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server := rpc.NewServer()
	if err := server.Register(&Agent{ctx: ctx, client: client, holds: map[int]*zklock.Hold{}}); err != nil {
		return err
	}
	server.ServeConn(endsWithInput{conn, cancel})
	return nil
}

// endsWithInput ends the calls that still wait, for which ServeConn would wait in turn.
type endsWithInput struct {
	io.ReadWriteCloser
	cancel context.CancelFunc
}

func (c endsWithInput) Read(p []byte) (int, error) {
	n, err := c.ReadWriteCloser.Read(p)
	if err != nil {
		c.cancel()
	}
	return n, err
}

func (a *Agent) locker(r Request) (zklock.Locker, error) {
	c, owner := a.client, zklock.WithOwner(r.Owner)
	switch r.Type {
	case Mutex:
		return c.Mutex(r.Path, owner), nil
	case ReentrantMutex:
		return c.ReentrantMutex(r.Path, owner), nil
	case Lingering:
		return c.Mutex(r.Path, owner, zklock.WithLinger(time.Hour)), nil
	case Kazoo:
		return c.Mutex(r.Path, owner, zklock.WithKazoo()), nil
	case Writer:
		return c.RWMutex(r.Path, owner), nil
	case Reader:
		return c.RWMutex(r.Path, owner).RLocker(), nil
	case All:
		return c.All([]string{r.Path + "-second", r.Path}, owner), nil
	case Semaphore:
		return c.Semaphore(r.Path, r.Limit, owner), nil
	}
	return nil, fmt.Errorf("no lock type %q", r.Type)
}

// Lock waits for a lock, or tries it.
func (a *Agent) Lock(r Request, g *Grant) error {
	locker, err := a.locker(r)
	if err != nil {
		return err
	}
	take := locker.Lock
	if r.Try {
		take = locker.TryLock
	}
	hold, err := take(a.ctx)
	if g.Locked, g.LimitMismatch = errors.Is(err, zklock.ErrLocked), errors.Is(err, zklock.ErrLimitMismatch); g.Locked || g.LimitMismatch {
		return nil
	} else if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last++
	a.holds[a.last] = hold
	g.Hold, g.Token = a.last, hold.Token()
	return nil
}

func (a *Agent) hold(id int) *zklock.Hold {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.holds[id]
}

// Unlock releases a hold.
func (a *Agent) Unlock(id int, _ *bool) error { return a.hold(id).Unlock() }

// AwaitRevoked returns once a hold is revoked.
func (a *Agent) AwaitRevoked(id int, _ *bool) error { return a.await(a.hold(id).Revoked()) }

// AwaitLost returns once a hold has ended, and says whether by loss.
func (a *Agent) AwaitLost(id int, lost *bool) error {
	hold := a.hold(id)
	err := a.await(hold.Context().Done())
	*lost = errors.Is(hold.Err(), zklock.ErrLost)
	return err
}

func (a *Agent) await(event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
}

// Revoke revokes a path's holders.
func (a *Agent) Revoke(path string, _ *bool) error { return a.client.Revoke(a.ctx, path) }

// Break removes a path's holders.
func (a *Agent) Break(path string, _ *bool) error { return a.client.Break(a.ctx, path) }

// Contenders lists a path's line.
func (a *Agent) Contenders(path string, line *[]Contender) error {
	contenders, err := a.client.Contenders(a.ctx, path)
	for _, c := range contenders {
		*line = append(*line, Contender{c.Owner, c.Mode.String(), c.Holding, c.Revoked})
	}
	return err
}

// Path makes the path of a key.
func (a *Agent) Path(key string, path *string) error {
	*path = zklock.Path("/keys", key)
	return nil
}
