package queue

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestWhoLeavesALobbyNext(t *testing.T) {
	for name, c := range map[string]struct {
		failures []bool // of each visit that has just set out
		want     []int  // by order of arrival
	}{
		"the oldest, while calls are served": {[]bool{false, false, false}, []int{0, 1, 2}},
		"the newest, after a failure":        {[]bool{false, true, false}, []int{0, 5, 1}},
		"each in turn, if all fail":          {[]bool{true, true, true, true}, []int{5, 0, 4, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := &Queue{lines: map[string]*line{"/hot": {jammed: true}}}
			var visits []*Visit
			for range maxUnderWay + 6 {
				v := q.Visit("/hot")
				defer v.End(false)
				visits = append(visits, v)
			}
			last, waiting := visits[0], visits[maxUnderWay:]
			var order []int
			for _, failed := range c.failures {
				last.End(failed)
				for i, v := range waiting {
					if v.Admitted() && !slices.Contains(order, i) {
						order, last = append(order, i), v
					}
				}
			}
			assert.Equal(t, c.want, order, name)
		})
	}
}
