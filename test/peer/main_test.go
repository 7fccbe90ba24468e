package peer

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"testing"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

// One session of each library, on one server, serves all the tests.
var (
	client         *zklock.Client
	conn           *zk.Conn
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
	server, err := zklocktest.Launch(context.Background())
	if err != nil {
		return 0, err
	}
	defer finish(server.Close)
	if curator, err = startCurator(server.Servers()); err != nil {
		return 0, err
	}
	defer finish(curator.stop)
	if kazoo, err = startKazoo(server.Servers()); err != nil {
		return 0, err
	}
	defer finish(kazoo.stop)
	if client, err = zklock.Connect(context.Background(), server.Servers()); err != nil {
		return 0, err
	}
	defer finish(client.Close)
	quiet := zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo))
	if conn, _, err = zk.Connect([]string{server.Servers()}, patience, quiet); err != nil {
		return 0, err
	}
	defer conn.Close()
	return s.M.Run(), nil
}
