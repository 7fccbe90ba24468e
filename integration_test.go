package zklock_test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/conformance"
)

// TestIntegration runs the conformance suite on a real ZooKeeper.
func TestIntegration(t *testing.T) {
	needServer(t)
	conformance.Run(t, onReal)
}

// TestIntegrationStockDeduction sells 20 items to 50 buyers on 5 clients. One more buyer reads the stock
// first, loses its session, and writes only after the sale: were that accepted, the shop would restock.
func TestIntegrationStockDeduction(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		const inStock, buyers, clients = 20, 50, 5
		db := &stockTable{left: inStock}
		var shops []*zklock.Client
		for range clients {
			shops = append(shops, e.Client())
		}

		frozen := e.Client()
		stale := e.Lock(frozen.Mutex(e.Path))
		staleLeft, err := db.read(stale.Token())
		e.NoError(err)
		e.Expire(frozen)

		var sold, turnedAway atomic.Int64
		testbed.Together(e.T, buyers, func(i int) error {
			return zklock.Do(e.Ctx, shops[i%clients].Mutex(e.Path), func(_ context.Context, token int64) error {
				left, err := db.read(token)
				if err != nil || left == 0 {
					turnedAway.Add(1)
					return err
				}
				testbed.AMoment()
				sold.Add(1)
				return db.write(token, left-1)
			})
		})

		e.ErrorIs(db.write(stale.Token(), staleLeft-1), errFenced)
		testbed.RequireLost(e.T, stale)
		e.EqualValues(inStock, sold.Load())
		e.EqualValues(buyers-inStock, turnedAway.Load())
		e.Zero(db.left)
	})
}

var errFenced = errors.New("a later holder has been here")

// A stockTable is a database row with a fencing column. A read and the write after it are separate steps.
type stockTable struct {
	mu    sync.Mutex
	left  int
	fence int64
}

func (s *stockTable) read(token int64) (left int, err error) {
	err = s.fenced(token, func() { left = s.left })
	return left, err
}

func (s *stockTable) write(token int64, left int) error {
	return s.fenced(token, func() { s.left = left })
}

func (s *stockTable) fenced(token int64, step func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token < s.fence {
		return errFenced
	}
	s.fence = token
	step()
	return nil
}

// onReal runs a test on the real server, which all tests share.
func onReal(t *testing.T, test func(*testbed.Env)) {
	needServer(t)
	address, err := zooKeeper()
	require.NoError(t, err)
	testbed.Real(address).Play(t, false, test)
}

func needServer(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
}

// zooKeeper returns the connect string in ZKLOCKTEST_SERVERS, or else starts a server: a container, through
// testcontainers-go, unless ZKLOCKTEST_BACKEND says otherwise. A command of another module does that, so
// that this one requires nothing of Docker.
var zooKeeper = sync.OnceValues(func() (string, error) {
	if servers := os.Getenv("ZKLOCKTEST_SERVERS"); servers != "" {
		return servers, nil
	}
	server := exec.Command("go", "run", "-C", "zklocktest", "./cmd/zkserver", "-until-eof")
	server.Stderr = os.Stderr
	input, inputErr := server.StdinPipe()
	output, outputErr := server.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, server.Start()); err != nil {
		return "", err
	}
	stopZooKeeper = func() error { return errors.Join(input.Close(), server.Wait()) }
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return "", errors.New("zkserver did not start: see its output above, name a server in ZKLOCKTEST_SERVERS, or pass -short")
	}
	return strings.TrimSpace(line), nil
})

var stopZooKeeper = func() error { return nil }

func TestMain(m *testing.M) {
	// The tests mostly wait, so by default more of them run at once than there may be cores.
	err := flag.Set("test.parallel", "8")
	m.Run()
	if err := errors.Join(err, stopZooKeeper(), goleak.Find()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
