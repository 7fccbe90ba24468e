package edge

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklocktest"
)

// withoutMultiRead makes a server treat a multiRead as 3.5 does, which does not know it.
func withoutMultiRead(m *proxy.Message) {
	if m.Code == wire.OpMultiRead {
		m.SetCode(9999)
	}
}

func TestFirstCallsWorkOnAServerWithoutMultiRead(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		link, server := e.Server.Proxy(e.T)
		link.Intercept(withoutMultiRead)
		c := server.Connect(e.T)
		testbed.Together(e.T, 50, func(i int) error {
			return testbed.Pass(e.Ctx, l.New(c, fmt.Sprint(e.Path, i), zklock.WithMaxWait(0)))
		})
		e.LessOrEqual(link.Counts().Connections, 2)
	})
}

// numberingFrom returns a hook that numbers sequential nodes as 3.5 does, whose counter wraps round.
func numberingFrom(next int32) func(*proxy.Message) {
	sequential := matcher(func(op wire.Op) bool { return op.Flags&wire.FlagSequential != 0 })
	numbering := make(chan struct{}, 1) // held until the reply, so that nodes appear in the order of their numbers
	return func(m *proxy.Message) {
		withoutMultiRead(m)
		if m.Request != nil && sequential.in(m.Request) {
			<-numbering
		}
		if !sequential.in(m) {
			return
		}
		select {
		case numbering <- struct{}{}:
		case <-m.Context().Done():
			return
		}
		frame := wire.Record{}.Int32(m.Xid).Int32(int32(wire.OpMulti))
		for _, op := range m.Ops {
			if sequential(op) {
				op.Path, op.Flags = fmt.Sprintf("%s%010d", op.Path, next), op.Flags&^wire.FlagSequential
				next++
			}
			frame = frame.MultiHeader(op.Code, -1).Op(op)
		}
		m.Frame = frame.MultiEnd()
	}
}

func TestLocksWorkAllTheWayRoundACounterThatWraps(t *testing.T) {
	t.Parallel()
	const clients, rounds = 4, 8
	for name, first := range map[string]int32{
		"at the wrap":           math.MaxInt32 - 10,
		"long after":            math.MinInt32 + 100_000,
		"where names shorten":   -1_000_000_010,
		"with the sign in them": -500_000,
		"back through zero":     -10,
	} {
		t.Run(name, func(t *testing.T) {
			eachType(t, func(e *testbed.Env, l testbed.LockType) {
				link, server := e.Server.Proxy(e.T)
				link.Intercept(numberingFrom(first))
				var fleet []*zklock.Client
				for range clients {
					fleet = append(fleet, server.Connect(e.T, zklock.WithFairnessWindow(0)))
				}
				room, ctx := testbed.Room{T: e.T}, testbed.Context(e.T, testbed.Patience)
				testbed.Together(e.T, clients, func(i int) error {
					lock, mode := l.Rival(fleet[i], e.Path), l.RivalMode()
					if i == 0 {
						lock, mode = l.New(fleet[i], e.Path), l.Mode
					}
					for range rounds {
						// The ping keeps the hold open for a second holder to run into.
						if err := zklock.Do(ctx, lock, room.Visit(mode, func() { _ = fleet[i].Ping(ctx) })); err != nil {
							return err
						}
					}
					return nil
				})

				e.Lock(l.Rival(fleet[0], e.Path, zklock.WithOwner("holder")))
				e.Busy(l.New(fleet[1], e.Path))
				e.Contains(e.Line(fleet[1]), "holder holds")
			})
		})
	}
}

func TestServerWithoutContainersIsRefusedInWords(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server, which -short rules out")
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		t.Skip("ZooKeeper 3.4 comes from Debian's archive, which takes apt-get")
	}
	fetch := exec.CommandContext(t.Context(), "../../scripts/fetch-release", "bullseye")
	fetch.Stderr = os.Stderr
	home, err := fetch.Output()
	require.NoError(t, err)
	server := zklocktest.Start(t, zklocktest.WithHome(strings.TrimSpace(string(home))))

	ctx := testbed.Context(t, testbed.Patience)
	c, err := zklock.Connect(ctx, server.Servers())
	if err == nil {
		defer c.Close()
		for _, l := range testbed.LockTypes {
			require.ErrorContains(t, testbed.Pass(ctx, l.New(c, "/locks/x")), "3.5 or later", l.Name)
		}
	} else {
		require.ErrorContains(t, err, "3.5 or later")
	}
	require.NoError(t, ctx.Err(), "it said so only at the deadline")
}
