//go:build unix

package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// The test binary is its own paused process: given this variable, it runs sleeper.
const sleeperServers = "FAULTTEST_SLEEPER_SERVERS"

// A sleeperReport is what the paused process has seen of one lock so far.
type sleeperReport struct {
	Path        string
	Token       int64
	LostOnWake  bool
	UnlockLost  bool
	NextEntered time.Time // its second goroutine
	NextToken   int64
}

func TestPausedHolderWakesUpLostAndHandsOverToNobody(t *testing.T) {
	if servers := os.Getenv(sleeperServers); servers != "" {
		sleeper(t, servers)
		return
	}
	t.Parallel()
	tree, rival := standaloneTree(t), direct(t)
	var arenas []*arena
	var reports []sleeperReport
	for _, kind := range testbed.LockTypes {
		a := newArena(t, tree, kind)
		arenas, reports = append(arenas, a), append(reports, sleeperReport{Path: a.path})
	}
	process, send, hear := startSleeper(t)
	require.NoError(t, send.Encode(reports))
	require.NoError(t, hear.Decode(&reports))

	require.NoError(t, zklocktest.PauseProcess(process))
	var holds []*zklock.Hold
	for i, a := range arenas {
		holds = append(holds, a.challenge(rival).Granted())
		if a.kind.Fences() {
			require.Less(t, reports[i].Token, holds[i].Token(), "a store would not refuse the paused %s", a.kind.Name)
		}
	}
	require.NoError(t, send.Encode(reports)) // it is waiting for this when it wakes
	require.NoError(t, zklocktest.ResumeProcess(process))
	require.NoError(t, hear.Decode(&reports))
	for i, a := range arenas {
		require.True(t, reports[i].LostOnWake, a.kind.Name)
		require.True(t, reports[i].UnlockLost, a.kind.Name)
		testbed.Await(t, "its second goroutine to queue again", func() bool { return len(a.nodes()) == 2 })
	}

	released := time.Now()
	for _, hold := range holds {
		require.NoError(t, hold.Unlock())
	}
	require.NoError(t, hear.Decode(&reports))
	for i, a := range arenas {
		require.True(t, reports[i].NextEntered.After(released), "%s handed over while the rival held", a.kind.Name)
		if a.kind.Fences() {
			require.Greater(t, reports[i].NextToken, holds[i].Token(), a.kind.Name)
		}
	}
}

func startSleeper(t *testing.T) (*os.Process, *json.Encoder, *json.Decoder) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	reports, theirEnd, err := os.Pipe()
	require.NoError(t, err)
	defer theirEnd.Close()

	ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
	cmd := exec.CommandContext(ctx, self, "-test.run", fmt.Sprintf("^%s$", t.Name()))
	cmd.Env = append(os.Environ(), sleeperServers+"="+oneServer.get(t).Servers())
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = t.Output(), t.Output(), []*os.File{theirEnd}
	orders, err := cmd.StdinPipe()
	t.Cleanup(cancel)
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		if t.Failed() {
			cancel()
		}
		require.NoError(t, errors.Join(cmd.Wait(), reports.Close()))
	})
	return cmd.Process, json.NewEncoder(orders), json.NewDecoder(reports)
}

// sleeper holds a lock of each type, with a second goroutine waiting behind each.
func sleeper(t *testing.T, servers string) {
	t.Helper()
	hear, send := json.NewDecoder(os.Stdin), json.NewEncoder(os.NewFile(3, "reports"))
	var reports []sleeperReport
	require.NoError(t, hear.Decode(&reports))

	// The wide window puts the second goroutine on the holder's own ticket, where
	// the type allows, so that a hand-over would need no server.
	var calls sync.WaitGroup
	calls.Add(2 * len(testbed.LockTypes))
	p := connect(t, servers, shortTimeout, zklock.WithFairnessWindow(4*time.Second), zklock.WithObserver(zklock.Observer{
		Waiting: func(ctx context.Context, _ zklock.LockInfo) context.Context { calls.Done(); return ctx },
	}))
	holds, entered := make([]*zklock.Hold, len(testbed.LockTypes)), make([]chan sleeperReport, len(testbed.LockTypes))
	for i, kind := range testbed.LockTypes {
		var err error
		holds[i], err = kind.New(p.Client, reports[i].Path).Lock(t.Context())
		require.NoError(t, err)
		reports[i].Token, entered[i] = holds[i].Token(), make(chan sleeperReport, 1)
		next := kind.Rival(p.Client, reports[i].Path)
		go func() {
			var report sleeperReport
			_ = zklock.Do(t.Context(), next, func(_ context.Context, token int64) error { // a failure leaves the report empty
				report = sleeperReport{NextEntered: time.Now(), NextToken: token}
				return nil
			})
			entered[i] <- report
		}()
	}
	calls.Wait()
	p.ping(t)
	require.NoError(t, send.Encode(reports))

	require.NoError(t, hear.Decode(&reports)) // the pause
	for i, hold := range holds {
		reports[i].LostOnWake = errors.Is(hold.Err(), zklock.ErrLost)
	}
	for i, hold := range holds {
		reports[i].UnlockLost = errors.Is(hold.Unlock(), zklock.ErrLost)
	}
	require.NoError(t, send.Encode(reports))

	for i := range reports {
		reports[i] = testbed.Receive(t, entered[i], "the second goroutine")
	}
	require.NoError(t, send.Encode(reports))
}
