package check

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// pieceSize is the number of operations after which a key's history is cut at the next quiet moment.
// Porcupine's memory grows with the square of a history's length.
const pieceSize = 256

// linearizable checks that each counter behaves as if every holder's read and write were one atomic increment.
// A search that has not ended by the deadline is a violation.
func linearizable(h *history.History, deadline time.Time) []Violation {
	var found []Violation
	for key, accesses := range accessesByKey(h) {
		var value int64
		for len(accesses) > 0 {
			piece := firstPiece(accesses)
			accesses = accesses[len(piece):]
			if verdict := checkPiece(value, piece, time.Until(deadline)); verdict != porcupine.Ok {
				problem := "are not linearizable"
				if verdict == porcupine.Unknown {
					problem = "could not be checked in time"
				}
				found = append(found, violation(piece[0].Called, "%s: the %d operations from %s to %s %s",
					key, len(piece), h.Elapsed(piece[0].Called), h.Elapsed(piece[len(piece)-1].Returned), problem))
				break // The value at the start of the next piece is unknown.
			}
			for _, access := range piece {
				value = after(value, access)
			}
		}
	}
	return found
}

// accessesByKey returns each key's accesses in the order of their calls, without the refused ones, which had no effect.
// The increment of a client that was killed before it could report it is taken from the store's own record.
func accessesByKey(h *history.History) map[string][]history.Access {
	byKey := map[string][]history.Access{}
	unreported := commitsByWrite(h)
	for _, hold := range h.Holds {
		for _, access := range hold.Accesses {
			delete(unreported, write{hold.ID, access.Key})
			if access.Outcome != history.Refused {
				byKey[access.Key] = append(byKey[access.Key], access)
			}
		}
		for _, key := range hold.Keys {
			if commit, ok := unreported[write{hold.ID, key}]; ok {
				byKey[key] = append(byKey[key], history.Access{
					Key: key, Outcome: history.Incremented, Value: commit.Value - 1, Called: hold.Granted, Returned: exitAfter(h, hold),
				})
			}
		}
	}
	for _, accesses := range byKey {
		slices.SortFunc(accesses, func(a, b history.Access) int { return cmp.Compare(a.Called, b.Called) })
	}
	return byKey
}

// exitAfter returns when the hold's process had ended, after which it wrote nothing.
func exitAfter(h *history.History, hold *history.Hold) history.Instant {
	for _, exit := range h.Exits {
		if exit.Client == hold.Client && exit.At >= hold.Granted {
			return exit.At
		}
	}
	return math.MaxInt64
}

// firstPiece cuts where no operation is in flight. There every linearization has the same value, the number of increments
// so far, so the whole is linearizable exactly if each piece is.
func firstPiece(accesses []history.Access) []history.Access {
	var busyUntil history.Instant
	for i, access := range accesses {
		if i >= pieceSize && access.Called > busyUntil {
			return accesses[:i]
		}
		busyUntil = max(busyUntil, access.Returned)
	}
	return accesses
}

func checkPiece(initial int64, piece []history.Access, timeout time.Duration) porcupine.CheckResult {
	if timeout <= 0 {
		return porcupine.Unknown // Porcupine would take it for no limit.
	}
	operations := make([]porcupine.Operation, len(piece))
	for i, access := range piece {
		operations[i] = porcupine.Operation{Output: access, Call: int64(access.Called), Return: int64(access.Returned)}
	}
	counter := porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, _, output any) (bool, any) {
			value, isValue := state.(int64)
			access, isAccess := output.(history.Access)
			return isValue && isAccess && access.Value == value, after(value, access)
		},
	}
	return porcupine.CheckOperationsTimeout(counter, operations, timeout)
}

func after(value int64, access history.Access) int64 {
	if access.Outcome == history.Incremented {
		return value + 1
	}
	return value
}
