package interleaving

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
)

// A call is one attempt on a lock in a simulation.
type call struct {
	id, client int
	kind, way  string
	paths      []string
	mode       zklock.Mode

	began, granted time.Time
	token          int64
	hold           *zklock.Hold // guarded by history.mu; nil once the holder has left
	downgraded     bool
}

func (c *call) String() string {
	return fmt.Sprintf("call %d (client %d, %s %s, %s)", c.id, c.client, c.kind, c.paths, c.way)
}

// A history checks each grant against all earlier ones. Virtual time stands still between a grant
// and its entry here, so a holder that was told in time has been told by then.
type history struct {
	t     *testing.T
	began time.Time

	mu     sync.Mutex
	calls  int
	grants []*call

	logMu sync.Mutex
	log   []string
}

func (h *history) note(format string, args ...any) {
	h.logMu.Lock()
	defer h.logMu.Unlock()
	h.log = append(h.log, fmt.Sprintf("%10v ", time.Since(h.began))+fmt.Sprintf(format, args...))
}

func (h *history) logIfFailed() {
	h.logMu.Lock()
	defer h.logMu.Unlock()
	if h.t.Failed() {
		h.t.Log("\n" + strings.Join(h.log, "\n"))
	}
}

func (h *history) calling(c *call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls++
	c.id, c.began = h.calls, time.Now()
	h.note("%v begins", c)
}

func (h *history) granted(c *call, hold *zklock.Hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.hold, c.token, c.granted = hold, hold.Token(), time.Now()
	h.note("%v is granted with token %d", c, c.token)
	assert.Positive(h.t, c.token)
	permits := 1
	for _, earlier := range h.grants {
		if !slices.ContainsFunc(c.paths, func(p string) bool { return slices.Contains(earlier.paths, p) }) {
			continue
		}
		live := earlier.hold != nil && earlier.hold.Context().Err() == nil
		// An All may be overtaken on one path while it waits for another.
		overtaken := earlier.client == c.client && c.began.Before(earlier.began) && len(c.paths) == 1
		switch {
		case c.mode == zklock.ModePermit:
			if live {
				permits++
			}
			assert.False(h.t, overtaken && earlier.granted.Before(c.granted), "order: %v overtook %v", earlier, c)
		case c.mode == zklock.ModeExclusive || earlier.mode == zklock.ModeExclusive:
			shared := earlier.downgraded && c.mode == zklock.ModeShared
			assert.False(h.t, live && !shared, "exclusion: %v entered beside %v", c, earlier)
			assert.Greater(h.t, c.token, earlier.token, "fencing: %v after %v", c, earlier)
			assert.False(h.t, overtaken, "order: %v overtook %v", earlier, c)
		}
	}
	assert.LessOrEqual(h.t, permits, simPermits, "exclusion: %v is a permit too many", c)
	h.grants = append(h.grants, c)
}

func (h *history) swapped(c *call, nested *zklock.Hold, downgraded bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.hold, c.downgraded = nested, downgraded
}

func (h *history) leaving(c *call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.note("%v unlocks; its Err is %v", c, c.hold.Err())
	c.hold = nil
}
