// Package mailbox runs users' code in order without ever making the sender wait.
package mailbox

import (
	"context"
	"sync"
)

// capacity bounds the memory that a blocked receiver can cost.
const capacity = 1 << 14

// A Mailbox runs functions one at a time, on a goroutine that exists only while
// there are any. The zero value is ready for use.
type Mailbox struct {
	mu      sync.Mutex
	pending []func()
	drained chan struct{} // nil while no goroutine runs
}

// Post queues f, or drops it if the mailbox is full.
func (m *Mailbox) Post(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.pending) < capacity {
		m.pending = append(m.pending, f)
	}
	if m.drained == nil {
		m.drained = make(chan struct{})
		go m.deliver()
	}
}

func (m *Mailbox) deliver() {
	for batch := m.take(); len(batch) > 0; batch = m.take() {
		for _, f := range batch {
			f()
		}
	}
}

func (m *Mailbox) take() (batch []func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if batch, m.pending = m.pending, nil; len(batch) == 0 {
		close(m.drained)
		m.drained = nil
	}
	return batch
}

// Flush waits until the mailbox is empty or ctx ends.
func (m *Mailbox) Flush(ctx context.Context) {
	m.mu.Lock()
	drained := m.drained
	m.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
}
