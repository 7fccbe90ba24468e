package peer

import (
	"context"
	"errors"
	"flag"
	"log"
	"testing"

	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// One session of each library, on one server, serves all the tests.
var (
	server         testbed.Server
	client         *zklock.Client
	curator, kazoo *driver
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

// suite runs the tests between starting and stopping what they share.
type suite struct{ *testing.M }

func (s suite) Run() int {
	if flag.Parse(); testing.Short() {
		return s.M.Run()
	}
	code, err := s.runWithPeers()
	if err != nil {
		log.Print(err)
		return 1
	}
	return code
}

func (s suite) runWithPeers() (code int, err error) {
	finish := func(stop func() error) { err = errors.Join(err, stop()) }
	ensemble, err := zklocktest.Launch(context.Background())
	if err != nil {
		return 0, err
	}
	defer finish(ensemble.Close)
	server = testbed.Real(ensemble.Servers())
	if curator, err = startCurator(server.Address); err != nil {
		return 0, err
	}
	defer finish(curator.stop)
	if kazoo, err = startKazoo(server.Address); err != nil {
		return 0, err
	}
	defer finish(kazoo.stop)
	if client, err = zklock.Connect(context.Background(), server.Address); err != nil {
		return 0, err
	}
	defer finish(client.Close)
	log.Printf("Curator %s, kazoo %s", curator.version, kazoo.version)
	return s.M.Run(), nil
}
