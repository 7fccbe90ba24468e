package fault

import "github.com/zklock/zklock/zklocktest"

// A matcher picks the request at which a fault strikes.
type matcher = func(zklocktest.Request) bool

func creates(r zklocktest.Request) bool { return r.Has(zklocktest.OpCreate) }
func deletes(r zklocktest.Request) bool { return r.Has(zklocktest.OpDelete) }
func watches(r zklocktest.Request) bool { return r.Ops[0].Watch }
func notPing(r zklocktest.Request) bool { return !r.Has(zklocktest.OpPing) }

// nth matches the nth request, counted from 1, of those that match does.
func nth(n int, match matcher) matcher {
	return func(r zklocktest.Request) bool {
		if !match(r) {
			return false
		}
		n--
		return n == 0
	}
}

var actionNames = map[zklocktest.Action]string{
	zklocktest.CutBefore: "CutBefore",
	zklocktest.CutAfter:  "CutAfter",
	zklocktest.HoldBack:  "HoldBack",
}
