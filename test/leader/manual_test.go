package leader

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

func TestManualHasTheRecipesThatAreTested(t *testing.T) {
	page, err := os.ReadFile("../../docs/leaders.md")
	require.NoError(t, err)
	source, err := os.ReadFile("recipes_test.go")
	require.NoError(t, err)
	_, recipes, found := strings.Cut(string(source), "\n)\n\n")
	require.True(t, found)
	for paragraph := range strings.SplitSeq(recipes, "\n\n") {
		assert.Contains(t, string(page), paragraph)
	}
}

func TestForwarderFollowsTheLeader(t *testing.T) {
	onRealServer(t, func(e *env) {
		var f forwarder
		c := e.Client()
		background(e, func(ctx context.Context) error { return f.follow(ctx, c, e.Path) })
		awaitAnswer := func(want string) {
			testbed.Await(e.T, "the answer "+want, func() bool {
				answer := httptest.NewRecorder()
				f.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
				return answer.Body.String() == want
			})
		}
		for _, name := range []string{"a", "b"} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
			e.T.Cleanup(server.Close)
			held := e.Lock(e.Client().Election(e.Path, zklock.WithOwner(server.Listener.Addr().String())))
			awaitAnswer(name)
			e.NoError(held.Unlock())
			awaitAnswer("no leader\n")
		}
	})
}

func TestPartitionsFollowTheWorkers(t *testing.T) {
	onBoth(t, func(e *env) {
		var mu sync.Mutex
		consumers := map[int]string{}
		join := func(name string) (*zklock.Client, context.CancelFunc) {
			c := e.Client(shortSession)
			_, leave := background(e, func(ctx context.Context) error {
				return consumeShare(ctx, c, e.Root, name, 4, func(ctx context.Context, partition int, _ int64) error {
					mu.Lock()
					assert.NotContains(e.T, consumers, partition, "two consumers")
					consumers[partition] = name
					mu.Unlock()
					<-ctx.Done()
					mu.Lock()
					defer mu.Unlock()
					delete(consumers, partition)
					return ctx.Err()
				})
			})
			return c, leave
		}
		await := func(want ...string) {
			testbed.Eventually(e.T, func() error {
				mu.Lock()
				defer mu.Unlock()
				if !maps.Equal(consumers, maps.Collect(slices.All(want))) {
					return fmt.Errorf("the consumers are %v, want %v", consumers, want)
				}
				return nil
			})
		}
		a, _ := join("a")
		await("a", "a", "a", "a")
		_, leave := join("b")
		await("a", "b", "a", "b")
		e.Link(a).Cut()
		await("b", "b", "b", "b")
		e.Link(a).Heal()
		await("b", "a", "b", "a")
		leave()
		await("a", "a", "a", "a")
	})
}

func requireValue(e *env, node, want string) {
	e.T.Helper()
	data, _, err := e.Tree.Get(node)
	e.NoError(err)
	e.Equal(want, string(data[8:]))
}

func TestFencedWriteRefusesAnEarlierHoldOfTheSameNode(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c, node := e.Client(), e.Tree.Make(e.Root+"/state", "", zk.FlagPersistent)
		blocker := e.Lock(e.Client().Mutex(e.Path))
		first := e.Start(e.Ctx, c.Mutex(e.Path))
		synctest.Wait()
		second := e.Start(e.Ctx, c.Mutex(e.Path))
		synctest.Wait()
		e.NoError(blocker.Unlock())

		stale := first.Granted().Token()
		ticket := contenders(e, c)[0].Node
		e.NoError(writeFenced(e.Tree.Conn, node, stale, []byte("first")))
		e.NoError(writeFenced(e.Tree.Conn, node, stale, []byte("first again")))
		first.Pass()

		e.NoError(writeFenced(e.Tree.Conn, node, second.Granted().Token(), []byte("second")))
		e.True(e.Tree.Has(ticket), "a check on the first hold's node would still pass")
		e.ErrorIs(writeFenced(e.Tree.Conn, node, stale, []byte("stale")), errStale)
		requireValue(e, node, "second")
	})
}

func TestFencedWriteRefusesALeaderPausedBetweenReadingAndWriting(t *testing.T) {
	onBoth(t, func(e *env) {
		c, node := e.Client(), e.Tree.Make(e.Root+"/state", "", zk.FlagPersistent)
		deposed := e.Lock(c.Election(e.Path))
		link, through := e.Server.Proxy(e.T)
		conn := through.Tree(e.T).Conn
		paused, resume := link.HoldBack(func(m *proxy.Message) bool { return m.Has(wire.OpSetData) })
		result, _ := background(e, func(context.Context) error { return writeFenced(conn, node, deposed.Token(), []byte("stale")) })
		testbed.Receive(e.T, paused, "the write")

		e.NoError(c.Break(e.Ctx, e.Path))
		e.NoError(writeFenced(e.Tree.Conn, node, e.Lock(e.Client().Election(e.Path)).Token(), []byte("successor")))
		resume()
		e.ErrorIs(testbed.Receive(e.T, result, "the write to end"), errStale)
		requireValue(e, node, "successor")
	})
}
