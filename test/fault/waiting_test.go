package fault

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// patience bounds every wait for something that must happen, on any machine.
	patience = 90 * time.Second
	// promptly bounds a call that must not wait for the network. It is far below
	// any timeout that could end such a wait.
	promptly = 300 * time.Millisecond
)

// receive returns the next value from c, or fails the test.
func receive[T any](t *testing.T, c <-chan T, what string) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		require.FailNow(t, "timed out waiting for "+what)
		panic("unreachable")
	}
}

// await polls until ready reports true. Unlike require.Eventually it does so on
// the test's goroutine, so ready may fail the test.
func await(t *testing.T, what string, ready func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !ready(); pause = min(2*pause, 100*time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting for %s", what)
		time.Sleep(pause)
	}
}

// within returns call's error, and fails the test if call outlasts limit. Time is
// counted in short steps, so what a loaded machine withholds from the whole
// process is not held against the call.
func within(t *testing.T, limit time.Duration, call func() error) error {
	t.Helper()
	const step = 10 * time.Millisecond
	result := make(chan error, 1)
	go func() { result <- call() }()
	for left := limit; left > 0; left -= step {
		select {
		case err := <-result:
			return err
		case <-time.After(step):
		}
	}
	require.FailNow(t, "the call did not return within "+limit.String())
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
