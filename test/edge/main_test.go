package edge

import (
	"context"
	"flag"
	"log"
	"net"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockfake"
	"github.com/zklock/zklock/zklocktest"
)

// standalone serves every test that needs no settings of its own.
var standalone *zklocktest.Ensemble

// Tests that load the machine or weigh the heap do not call t.Parallel, and so run first and alone.
func TestMain(m *testing.M) {
	// Most of the others only wait, so one for each core would leave the cores idle.
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	if flag.Parse(); !testing.Short() {
		var err error
		standalone, err = zklocktest.Launch(context.Background(), withoutFsync, withProperties("-Dznode.container.checkIntervalMs=200"))
		if err != nil {
			log.Fatal(err)
		}
	}
	goleak.VerifyTestMain(suite{m})
}

// suite closes the server before the check for leaks.
type suite struct{ *testing.M }

func (s suite) Run() int {
	code := s.M.Run()
	if standalone != nil {
		if err := standalone.Close(); err != nil {
			log.Print(err)
			return 1
		}
	}
	return code
}

// No test crashes the machine, and a busy disk would be a fault of its own.
var withoutFsync = zklocktest.WithConfig("forceSync", "no")

func withProperties(properties ...string) zklocktest.Option {
	return zklocktest.WithJVMFlags(append(properties, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx768m")...)
}

func realServer(t *testing.T) testbed.Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server, which -short rules out")
	}
	return testbed.Real(standalone.Servers())
}

func onReal(t *testing.T, test func(*testbed.Env)) {
	t.Helper()
	t.Parallel()
	realServer(t).Play(t, false, test)
}

func onFake(t *testing.T, test func(*testbed.Env)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { testbed.InMemory(zklockfake.New(t).Dial).Play(t, true, test) })
}

// onBoth adds the fake for its clock, on which time limits can be checked.
func onBoth(t *testing.T, test func(*testbed.Env)) {
	t.Helper()
	t.Parallel()
	t.Run("real", func(t *testing.T) { onReal(t, test) })
	t.Run("fake", func(t *testing.T) { onFake(t, test) })
}

func eachType(t *testing.T, test func(*testbed.Env, testbed.LockType)) {
	t.Helper()
	t.Parallel()
	for _, l := range testbed.LockTypes {
		t.Run(l.Name, func(t *testing.T) { onReal(t, func(e *testbed.Env) { test(e, l) }) })
	}
}

// dialing returns a server that leads to the address that to gives, whatever is dialed.
func dialing(s testbed.Server, connectString string, to func() string) testbed.Server {
	return testbed.Server{Address: connectString, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return s.Dial(ctx, network, to())
	}}
}
