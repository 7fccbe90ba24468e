package zklocktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// patience bounds each wait for a server, generously: machines get loaded.
	patience = 90 * time.Second
	poll     = 20 * time.Millisecond
)

// An Ensemble is one or more real ZooKeeper servers on loopback, numbered from 0.
// It is safe for concurrent use.
type Ensemble struct {
	settings settings
	dir      string
	servers  []*server
	peers    map[route][]*relay
	tls      *TLS
	admin    admin

	mu      sync.Mutex
	closers []io.Closer
}

// Start launches an ensemble that is closed when the test ends. It skips the test
// under -short, and otherwise fails it if no server can be had.
func Start(t testing.TB, opts ...Option) *Ensemble {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server, which -short rules out")
	}
	e, err := Launch(t.Context(), opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// Launch returns once every server serves clients. It is [Start] for TestMain and
// for programs; the caller must Close the ensemble. ctx bounds only the start.
func Launch(ctx context.Context, opts ...Option) (*Ensemble, error) {
	e := &Ensemble{settings: newSettings(opts)}
	if err := e.launch(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("zklocktest: %w", err), e.Close())
	}
	return e, nil
}

func (e *Ensemble) launch(ctx context.Context) (err error) {
	if err := e.settings.check(); err != nil {
		return err
	}
	if e.settings.backend, err = chooseBackend(ctx, e.settings); err != nil {
		return err
	}
	if e.dir, err = os.MkdirTemp("", "zklocktest"); err != nil {
		return err
	}
	for _, step := range []func() error{e.planServers, e.connectPeers, e.issueCertificates, e.prepareSASL, e.writeFolders} {
		if err := step(); err != nil {
			return err
		}
	}
	for _, s := range e.servers {
		if err := e.start(ctx, s); err != nil {
			return err
		}
	}
	for _, s := range e.servers {
		if err := s.awaitStatus(ctx, servingStatus); err != nil {
			return err
		}
	}
	return nil
}

func chooseBackend(ctx context.Context, s settings) (Backend, error) {
	switch s.backend {
	case Containers:
		return Containers, checkDocker(ctx, s)
	case Local:
		_, err := localClassPath(s.home)
		return Local, err
	case "":
		noDocker := checkDocker(ctx, s)
		if noDocker == nil {
			return Containers, nil
		}
		if _, err := localClassPath(s.home); err != nil {
			return "", errors.Join(noDocker, err)
		}
		return Local, nil
	default:
		return "", fmt.Errorf("the backend %q is neither %q nor %q", s.backend, Containers, Local)
	}
}

// own makes Close close c.
func (e *Ensemble) own(c io.Closer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closers = append(e.closers, c)
}

// Close stops the servers and their links, and removes their data.
func (e *Ensemble) Close() error {
	e.admin.disconnect()
	var errs []error
	for _, s := range e.servers {
		errs = append(errs, s.kill())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.closers {
		errs = append(errs, c.Close())
	}
	e.closers = nil
	return errors.Join(append(errs, os.RemoveAll(e.dir))...)
}

// Backend returns the backend in use.
func (e *Ensemble) Backend() Backend { return e.settings.backend }

// Size returns the number of servers, observers included.
func (e *Ensemble) Size() int { return len(e.servers) }

// Addr returns the client address of server i.
func (e *Ensemble) Addr(i int) string { return loopback(e.servers[i].clientPort) }

// Servers returns the connect string.
func (e *Ensemble) Servers() string { return connectString(e.Size(), e.Addr) }

func connectString(servers int, addr func(int) string) string {
	addrs := make([]string, servers)
	for i := range addrs {
		addrs[i] = addr(i)
	}
	return strings.Join(addrs, ",")
}

// Kill ends server i as a crash would. It keeps its data and its ports.
func (e *Ensemble) Kill(i int) error {
	e.admin.disconnect()
	return e.servers[i].kill()
}

// Restart kills server i if it is running, and starts it again. It returns once
// the server answers, which may be before it has a quorum: see [Ensemble.AwaitServing].
func (e *Ensemble) Restart(i int) error {
	if err := e.Kill(i); err != nil {
		return err
	}
	if err := e.start(context.Background(), e.servers[i]); err != nil {
		return err
	}
	return e.servers[i].awaitStatus(context.Background(), "")
}

// AwaitServing waits until server i serves clients.
func (e *Ensemble) AwaitServing(i int) error {
	return e.servers[i].awaitStatus(context.Background(), servingStatus)
}

// Pause freezes server i. Its port still accepts connections, and never answers.
func (e *Ensemble) Pause(i int) error {
	e.admin.disconnect()
	return e.servers[i].setPaused(true)
}

// Resume undoes [Ensemble.Pause].
func (e *Ensemble) Resume(i int) error { return e.servers[i].setPaused(false) }

// Leader waits until a server says that it leads, or stands alone, and returns it.
// If a deposed leader has not yet noticed, the one with the later epoch counts.
func (e *Ensemble) Leader() (leader int, err error) {
	err = retry(context.Background(), func() error {
		newest := int64(-1)
		for i, s := range e.servers {
			if zxid, leads := s.leads(); leads && zxid > newest {
				leader, newest = i, zxid
			}
		}
		if newest < 0 {
			return errors.New("zklocktest: no server leads")
		}
		return nil
	})
	return leader, err
}

// errFinal marks an error that retry does not try to outlast.
var errFinal = errors.New("giving up")

func retry(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := attempt()
		if err == nil || errors.Is(err, errFinal) {
			return err
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}
