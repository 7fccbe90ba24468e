package interleaving

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/testbed/proxy"
)

// A network delays one client's messages, and has a few faults in store at chosen messages.
type network struct {
	mu          sync.Mutex
	rng         *rand.Rand
	faults      map[int]func() (deliver bool)
	messages    int
	silentUntil time.Time
	downUntil   time.Time
}

func (s *simulation) disturb(link *proxy.Proxy, rng *rand.Rand) *network {
	n := &network{rng: rng, faults: map[int]func() bool{}}
	for range rng.IntN(4) * min(1, int(s.weather)) {
		kind, length := "cut", time.Duration(0)
		if s.weather == outages {
			kind, length = pick(rng, "cut", "down", "silent"), pick(rng, simTimeout/20, simTimeout*6/10, simTimeout*3/2)
		}
		at := rng.IntN(60)
		if s.jam {
			at *= 8
		}
		n.faults[at] = func() bool {
			s.history.note("fault at message %d: %s for %v", at, kind, length)
			switch kind {
			case "down":
				n.downUntil = time.Now().Add(length)
			case "silent":
				n.silentUntil = time.Now().Add(length)
			}
			return kind == "silent"
		}
	}
	latency := pick(rng, 1, 2, 4)
	if s.jam { // So many messages have to travel side by side.
		link.SetLatency(time.Duration(latency) * time.Millisecond)
		latency = 1
	}
	link.Intercept(func(m *proxy.Message) {
		n.mu.Lock()
		fault := n.faults[n.messages]
		n.messages++
		deliver := (fault == nil || fault()) && !time.Now().Before(n.downUntil)
		delay := max(time.Until(n.silentUntil), time.Duration(n.rng.IntN(latency))*time.Millisecond/2)
		if s.weather != calm && n.rng.IntN(50) == 0 {
			s.server.ReapContainers()
		}
		n.mu.Unlock()
		if delay > 0 {
			m.Delay(delay)
		}
		if !deliver {
			m.Cut()
		}
	})
	return n
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.faults)
}
