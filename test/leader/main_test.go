package leader

import (
	"context"
	"flag"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockfake"
	"github.com/zklock/zklock/zklocktest"
)

// realServer serves all the tests, unless they run with -short.
var realServer testbed.Server

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

// suite runs the tests between starting and stopping the server.
type suite struct{ *testing.M }

func (s suite) Run() int {
	if flag.Parse(); testing.Short() {
		return s.M.Run()
	}
	ensemble, err := zklocktest.Launch(context.Background())
	if err != nil {
		log.Print(err)
		return 1
	}
	realServer = testbed.Real(ensemble.Servers())
	code := s.M.Run()
	if err := ensemble.Close(); err != nil {
		log.Print(err)
		return 1
	}
	return code
}

type env = testbed.Env

// onFakeClock runs test on the fake, where time limits are exact and cost no real time.
func onFakeClock(t *testing.T, test func(*env)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { testbed.InMemory(zklockfake.New(t).Dial).Play(t, true, test) })
}

func onRealServer(t *testing.T, test func(*env)) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
	realServer.Play(t, false, test)
}

func onBoth(t *testing.T, test func(*env)) {
	t.Helper()
	t.Parallel()
	t.Run("fake", func(t *testing.T) { onFakeClock(t, test) })
	t.Run("real", func(t *testing.T) { onRealServer(t, test) })
}

// shortSession is for a client whose session a test lets expire.
var shortSession = zklock.WithSessionTimeout(6 * time.Second)

var election = testbed.Election.New

// background runs fn until it returns or the test ends, and delivers its result.
func background(e *env, fn func(context.Context) error) (result <-chan error, cancel context.CancelFunc) {
	ctx, cancel := context.WithCancel(e.Ctx)
	errs, done := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(done)
		errs <- fn(ctx)
	}()
	e.T.Cleanup(func() { testbed.Receive(e.T, done, "a goroutine of the test to end") })
	return errs, cancel
}

// contenders returns those of the test's lock.
func contenders(e *env, c *zklock.Client) []zklock.Contender {
	e.T.Helper()
	line, err := c.Contenders(e.Ctx, e.Path)
	e.NoError(err)
	return line
}

// quiet requires that nothing comes from c for a while.
func quiet[T any](e *env, c <-chan T, what string) {
	e.T.Helper()
	select {
	case value := <-c:
		e.FailNow("unexpected "+what, "%+v", value)
	case <-time.After(testbed.AWhile):
	}
}
