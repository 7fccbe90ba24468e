// Package bell wakes a goroutine without waiting for it.
package bell

// A Bell is received from. Rings that nobody has heard yet count as one.
type Bell chan struct{}

// New returns a bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Hush forgets a ring that nobody has heard.
func (b Bell) Hush() {
	select {
	case <-b:
	default:
	}
}
