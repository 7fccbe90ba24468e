package zkconn

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	// probes is how often a server is timed. The best time counts.
	probes = 8
	// maxMeasuring is what choosing a server may add to connecting.
	maxMeasuring = 150 * time.Millisecond
	// jitter is a difference in time that says nothing about distance.
	jitter = 600 * time.Microsecond
)

// measure times the targets side by side. It returns 0 for those that are as near
// as the nearest, over which clients then spread, and 1 for the rest.
func (d *dialer) measure(targets []target) map[target]int {
	ctx, cancel := context.WithTimeout(d.ctx, maxMeasuring)
	defer cancel()
	start, times := time.Now(), make([]time.Duration, len(targets))
	var probing sync.WaitGroup
	for i, to := range targets {
		times[i] = maxMeasuring
		probing.Go(func() {
			for range probes {
				took, err := d.probe(ctx, to)
				if err != nil {
					return
				}
				times[i] = min(times[i], took)
			}
			// A near server that was busy for a moment still gets its chance.
			time.AfterFunc(time.Since(start)+10*time.Millisecond, cancel)
		})
	}
	probing.Wait()
	best := maxMeasuring
	for _, took := range times {
		best = min(best, took)
	}
	distance := map[target]int{}
	for i, to := range targets {
		if times[i] > best+best/4+jitter {
			distance[to] = 1
		}
	}
	return distance
}

// probe times the answer to a four-letter command, which needs no session and comes
// also if the command is not allowed. Connecting alone would time only a sidecar.
func (d *dialer) probe(ctx context.Context, to target) (time.Duration, error) {
	socket, stream, err := d.dial(ctx, to)
	if err != nil {
		return 0, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	start := time.Now()
	if _, err = io.WriteString(stream, "ruok"); err == nil {
		_, err = stream.Read(make([]byte, 1))
	}
	took := time.Since(start)
	_, _ = io.Copy(io.Discard, stream) // the server logs a client that hangs up first
	return took, err
}
