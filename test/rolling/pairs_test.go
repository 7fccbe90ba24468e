package rolling

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/test/rolling/agent"
)

var (
	// queueing are the types that share one line on a path.
	queueing = []agent.Type{agent.Mutex, agent.ReentrantMutex, agent.Lingering, agent.Kazoo, agent.Writer, agent.Reader, agent.All}
	allTypes = append(slices.Clone(queueing), agent.Semaphore)
)

func exclusivePairs() [][2]agent.Type {
	pairs := [][2]agent.Type{{agent.Semaphore, agent.Semaphore}}
	for _, a := range queueing {
		for _, b := range queueing {
			if a != agent.Reader || b != agent.Reader {
				pairs = append(pairs, [2]agent.Type{a, b})
			}
		}
	}
	return pairs
}

func TestTheVersionsExcludeEachOtherAndTokensRise(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second service) {
		for _, pair := range exclusivePairs() {
			t.Run(fmt.Sprint(pair[0], " then ", pair[1]), func(t *testing.T) {
				path := testbed.NewPath()
				holder, rival := first, second
				holders, rivals := first.request(pair[0], path), second.request(pair[1], path)
				held := holder.lock(t, holders)
				for range 2 { // there and back
					require.True(t, rival.try(t, rivals).Locked)
					holder.awaitLine(t, path, 1)
					waiting := rival.begin[agent.Grant]("Lock", rivals)
					holder.awaitLine(t, path, 2)
					require.Empty(t, waiting.Done)

					holder.unlock(t, held)
					next := waiting.result(t)
					if pair[0] != agent.Semaphore { // whose tokens fence nothing
						require.Greater(t, next.Token, held.Token)
					}
					holder, rival, holders, rivals, held = rival, holder, rivals, holders, next
				}
				holder.unlock(t, held)
			})
		}
	})
}

func TestReadersOfBothVersionsShare(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second service) {
		path := testbed.NewPath()
		one, other := first.lock(t, first.request(agent.Reader, path)), second.lock(t, second.request(agent.Reader, path))
		first.unlock(t, one)
		require.True(t, first.try(t, first.request(agent.Writer, path)).Locked)
		second.unlock(t, other)
	})
}

func TestTheVersionsSeeTheSameLine(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second service) {
		for kind, mode := range map[agent.Type]string{agent.Mutex: "exclusive", agent.Kazoo: "exclusive", agent.Writer: "exclusive", agent.Semaphore: "permit"} {
			path := testbed.NewPath()
			held := first.lock(t, first.request(kind, path))
			waiting := second.begin[agent.Grant]("Lock", second.request(kind, path))
			for _, s := range []service{first, second} {
				assert.Equal(t, []agent.Contender{{Owner: first.name, Mode: mode, Holding: true}, {Owner: second.name, Mode: mode}},
					s.awaitLine(t, path, 2), "%s as %s sees it", kind, s.name)
			}
			first.unlock(t, held)
			second.unlock(t, waiting.result(t))
		}
	})
}

func TestRevocationReachesTheOtherVersion(t *testing.T) {
	bothWays(t, func(t *testing.T, holder, operator service) {
		for _, kind := range allTypes {
			t.Run(string(kind), func(t *testing.T) {
				path := testbed.NewPath()
				held := holder.lock(t, holder.request(kind, path))
				operator.call[bool](t, "Revoke", path)
				holder.call[bool](t, "AwaitRevoked", held.Hold)
				assert.True(t, operator.awaitLine(t, path, 1)[0].Holding, "a revoked holder keeps the lock")
				holder.unlock(t, held)
				operator.awaitLine(t, path, 0)
			})
		}
	})
}

func TestABreakReachesTheOtherVersion(t *testing.T) {
	bothWays(t, func(t *testing.T, holder, operator service) {
		for _, kind := range allTypes {
			t.Run(string(kind), func(t *testing.T) {
				path := testbed.NewPath()
				held := holder.lock(t, holder.request(kind, path))
				operator.call[bool](t, "Break", path)
				assert.True(t, holder.call[bool](t, "AwaitLost", held.Hold))
			})
		}
	})
}

func TestAKeyHasOnePathInBothVersions(t *testing.T) {
	t.Parallel()
	released, current := startReleased(t), startCurrent(t)
	for _, key := range []string{
		"sku-42", "a/b", "..", "", "100%", "Zürich", "\x00", "zookeeper", "locks", "leases",
		"lock-0000000001", "latch-0000000001", "x__lock__0000000001", "_c_x-lease-0000000001",
	} {
		assert.Equal(t, released.call[string](t, "Path", key), current.call[string](t, "Path", key))
	}
}
