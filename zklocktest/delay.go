package zklocktest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// delayWindow bounds the bytes under way in one direction, as TCP's window does.
const delayWindow = 4 << 20

// A delayLine yields what it reads, and its end, a fixed time later. It keeps
// reading meanwhile, so it adds latency without limiting throughput.
type delayLine struct {
	delay time.Duration
	alarm *alarm

	mu      sync.Mutex
	changed sync.Cond
	bytes   bytes.Buffer
	parcels []parcel // of bytes, oldest first
}

// A parcel is the outcome of one read.
type parcel struct {
	due  time.Time
	size int
	err  error
}

func newDelayLine(delay time.Duration) (*delayLine, error) {
	alarm, err := newAlarm()
	d := &delayLine{delay: delay, alarm: alarm}
	d.changed.L = &d.mu
	return d, err
}

// fill feeds the line from src, which must be closed when conn ends.
func (d *delayLine) fill(conn context.Context, src io.Reader) {
	context.AfterFunc(conn, func() {
		d.alarm.close()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.changed.Broadcast()
	})
	buffer := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = src.Read(buffer)
		due := time.Now().Add(d.delay)
		d.mu.Lock()
		d.bytes.Write(buffer[:n])
		d.parcels = append(d.parcels, parcel{due, n, err})
		d.changed.Broadcast()
		for d.bytes.Len() > delayWindow && conn.Err() == nil {
			d.changed.Wait()
		}
		d.mu.Unlock()
	}
}

// Read is for one goroutine at a time.
func (d *delayLine) Read(p []byte) (n int, err error) {
	d.mu.Lock()
	for len(d.parcels) == 0 {
		d.changed.Wait()
	}
	due := d.parcels[0].due
	d.mu.Unlock()
	if err := d.alarm.sleep(time.Until(due)); err != nil {
		return 0, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.changed.Broadcast()
	for now := time.Now(); len(d.parcels) > 0 && !d.parcels[0].due.After(now); d.parcels = d.parcels[1:] {
		first := &d.parcels[0]
		taken := copy(p[n:], d.bytes.Next(min(first.size, len(p)-n)))
		n += taken
		if first.size -= taken; first.size > 0 {
			break
		}
		if first.err != nil {
			return n, first.err
		}
	}
	return n, nil
}

// A Delay puts another server, such as a database, as far away as [WithZoneDelay]
// puts a ZooKeeper.
type Delay struct{ relay *relay }

// NewDelay listens on loopback and forwards TCP to upstream, adding roundTrip, half
// each way. The caller must Close it.
func NewDelay(upstream string, roundTrip time.Duration) (*Delay, error) {
	if _, _, err := net.SplitHostPort(upstream); err != nil {
		return nil, fmt.Errorf("zklocktest: %w", err)
	}
	if roundTrip < 0 {
		return nil, fmt.Errorf("zklocktest: the delay is negative: %v", roundTrip)
	}
	r, err := newRelay(relayPlan{listen: loopback(0), upstream: upstream, delay: roundTrip / 2, pumps: plainPumps})
	if err != nil {
		return nil, fmt.Errorf("zklocktest: %w", err)
	}
	return &Delay{r}, nil
}

// Addr returns the address that leads through the delay.
func (d *Delay) Addr() string { return d.relay.addr() }

// Close ends the connections too.
func (d *Delay) Close() error { return d.relay.Close() }
