package zklocktest

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dialEcho returns a connection, through a relay, to a server that echoes limit
// bytes and hangs up.
func dialEcho(t testing.TB, delay time.Duration, limit int64) net.Conn {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(struct{ io.Writer }{conn}, io.LimitReader(conn, limit))
		}
	}()
	r, err := NewDelay(listener.Addr().String(), 2*delay)
	require.NoError(t, err)
	t.Cleanup(func() { r.Close() })
	conn, err := net.Dial("tcp", r.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestADelayedRelayDeliversEverythingBeforeTheHangUp(t *testing.T) {
	t.Parallel()
	const delay = 30 * time.Millisecond
	sent := make([]byte, 3*delayWindow)
	rand.Read(sent)
	conn := dialEcho(t, delay, int64(len(sent)))
	start := time.Now()
	go func() {
		_, err := conn.Write(sent)
		assert.NoError(t, err)
	}()
	received := make([]byte, 1)
	_, err := conn.Read(received)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(start), 2*delay)
	rest, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(sent, append(received, rest...)))
}

func TestADelayLineKeepsReadingWhileNothingIsDue(t *testing.T) {
	t.Parallel()
	line, err := newDelayLine(time.Hour)
	require.NoError(t, err)
	src, sender := io.Pipe()
	defer sender.Close()
	go line.fill(t.Context(), src)
	for range 10_000 { // a write to a pipe returns only once it has been read
		_, err := sender.Write([]byte("request"))
		require.NoError(t, err)
	}
}

// BenchmarkRoundTrip shows how closely a relay keeps to its delay.
func BenchmarkRoundTrip(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, 500 * time.Microsecond, 2 * time.Millisecond} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			conn, message := dialEcho(b, roundTrip/2, 1<<62), make([]byte, 100)
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				_, err := conn.Write(message)
				require.NoError(b, err)
				_, err = io.ReadFull(conn, message)
				require.NoError(b, err)
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "µs-median")
		})
	}
}
