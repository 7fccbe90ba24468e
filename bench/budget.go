package main

import "time"

// minRounds is the fewest rounds that the budget may cut a row to.
const minRounds = 3

// Rough costs, in samples, of what is not a row.
const (
	stageCost = 30
	probeCost = 10
)

// cost is a row's rough length in samples. Hundreds of workers take longer to queue and drain than to measure.
func (c config) cost(r row) int {
	samples := len(c.contendersOf(r)) * c.Rounds
	if r.workload.workers() >= 500 {
		return 3 * samples
	}
	return samples
}

// A budget shares the time that is left among the work that is left.
type budget struct {
	end  time.Time
	left int
}

func newBudget(c config, start time.Time) *budget {
	b := &budget{end: start.Add(c.Budget)}
	for _, servers := range filter(c.Servers, c.hasWork) {
		b.left += stageCost + probeCost*len(c.probesOn(servers))
		for _, r := range c.rowsOn(servers) {
			b.left += c.cost(r)
		}
	}
	return b
}

// spend returns the time by which work of this cost, beginning now, should end.
func (b *budget) spend(cost int, now time.Time) time.Time {
	share := b.end.Sub(now) / time.Duration(b.left) * time.Duration(cost)
	b.left -= cost
	return now.Add(share)
}
