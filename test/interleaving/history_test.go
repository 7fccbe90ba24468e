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
	permits    int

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
	limits []limitChange // of the shared semaphore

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
	permits := c.permits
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
				permits += earlier.permits
			}
			h.forbid(overtaken && earlier.granted.Before(c.granted), "order: %v overtook %v", earlier, c)
		case c.mode == zklock.ModeExclusive || earlier.mode == zklock.ModeExclusive:
			shared := earlier.downgraded && c.mode == zklock.ModeShared
			h.forbid(live && !shared, "exclusion: %v entered beside %v", c, earlier)
			h.forbid(c.token <= earlier.token, "fencing: %v after %v", c, earlier)
			h.forbid(overtaken, "order: %v overtook %v", earlier, c)
		}
	}
	assert.LessOrEqual(h.t, permits, h.limitFor(c), "exclusion: %v is a permit too many", c)
	h.grants = append(h.grants, c)
}

// forbid is for the checks of each pair of calls, of which a flood has too many for package assert.
func (h *history) forbid(violated bool, format string, a, b *call) {
	if violated {
		h.t.Errorf(format, a, b)
	}
}

type limitChange struct {
	at    time.Time
	limit int
}

func (h *history) limitIs(limit int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.note("the shared limit becomes %d", limit)
	h.limits = append(h.limits, limitChange{time.Now(), limit})
}

// limitFor returns the greatest limit that has been in force since c began.
func (h *history) limitFor(c *call) (greatest int) {
	if c.paths[0] != simShared {
		return simPermits
	}
	for _, change := range slices.Backward(h.limits) {
		if greatest = max(greatest, change.limit); change.at.Before(c.began) {
			break
		}
	}
	return greatest
}

// ownersSharedATicket reports whether two grants had consecutive tokens, as only those of one ticket do.
// In a flood no two calls have the same owner.
func (h *history) ownersSharedATicket() bool {
	for i := 1; i < len(h.grants); i++ {
		if h.grants[i].token == h.grants[i-1].token+1 {
			return true
		}
	}
	return false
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
