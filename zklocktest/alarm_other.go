//go:build !linux

package zklocktest

import (
	"net"
	"time"
)

// An alarm is Go's own timer here, where the runtime does not wait in epoll.
type alarm struct{ closed chan struct{} }

func newAlarm() (*alarm, error) { return &alarm{make(chan struct{})}, nil }

// sleep fails once the alarm is closed.
func (a *alarm) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-a.closed:
		return net.ErrClosed
	}
}

func (a *alarm) close() { close(a.closed) }
