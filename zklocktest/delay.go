package zklocktest

import (
	"bytes"
	"context"
	"io"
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
