package zklock_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/conformance"
	"github.com/zklock/zklock/zklockfake"
)

// TestConformance checks what every Locker does, on the fake. For one check on one kind of lock:
//
//	go test -short -run TestConformance/MaxWait/Reader
func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, onFake)
}

// onFake runs a test on a fake of its own, in virtual time.
func onFake(t *testing.T, test func(*testbed.Env)) {
	t.Parallel()
	playOnFake(t, test)
}

// playOnFake is onFake for a test that must run alone.
func playOnFake(t *testing.T, test func(*testbed.Env)) {
	synctest.Test(t, func(t *testing.T) { testbed.InMemory(zklockfake.New(t).Dial).Play(t, true, test) })
}

// repeatOnFake is for a test whose course the scheduler decides.
func repeatOnFake(t *testing.T, test func(*testbed.Env)) {
	for i := range 20 {
		t.Run(fmt.Sprint(i), func(t *testing.T) { onFake(t, test) })
	}
}

// onBoth runs a test on the fake and on the real server.
func onBoth(t *testing.T, test func(*testbed.Env)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { onFake(t, test) })
	t.Run("real", func(t *testing.T) { onReal(t, test) })
}

var (
	mutex     = testbed.Mutex.New
	reentrant = testbed.ReentrantMutex.New
	writer    = testbed.Writer.New
	reader    = testbed.Reader.New
	allOfTwo  = testbed.All.New
)

type testKey struct{}
