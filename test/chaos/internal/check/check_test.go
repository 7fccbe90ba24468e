package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	holds  = []*history.Hold
	change = func(*history.Hold)
)

func at(seconds int) history.Instant { return history.Instant(time.Duration(seconds) * time.Second) }

// hold is an exclusive hold of "k" by client 0, called for at second 1, whose ID is its token unless a change says otherwise.
func hold(token int64, from, to int, changes ...change) *history.Hold {
	h := &history.Hold{
		ID: history.HoldID(token), Mode: history.Exclusive, Keys: []string{"k"}, Token: token,
		Called: at(1), Granted: at(from), Held: at(from), Live: at(to),
	}
	for _, apply := range changes {
		apply(h)
	}
	return h
}

func reader(h *history.Hold)    { h.Mode = history.Shared }
func permit(h *history.Hold)    { h.Mode, h.Permits, h.Limit = history.Permit, 1, 2 }
func neverLive(h *history.Hold) { h.Live, h.Held = 0, 0 }
func errNil(h *history.Hold)    { h.Held = h.Live }

func keys(keys ...string) change { return func(h *history.Hold) { h.Keys = keys } }
func weight(n int) change        { return func(h *history.Hold) { h.Permits = n } }
func client(n int) change        { return func(h *history.Hold) { h.Client = n } }
func called(second int) change   { return func(h *history.Hold) { h.Called = at(second) } }
func token(token int64) change   { return func(h *history.Hold) { h.Token = token } }
func under(id history.HoldID) change {
	return func(h *history.Hold) { h.Parent, h.Token = id, int64(id) }
}

// saw makes the hold visit the store for the whole of its life.
func saw(outcome history.Outcome, value int64) change {
	return func(h *history.Hold) {
		h.Accesses = []history.Access{{Key: "k", Outcome: outcome, Value: value, Called: h.Granted, Returned: h.Live}}
	}
}

func commit(id history.HoldID, value int64) history.Commit {
	return history.Commit{Key: "k", Hold: id, Value: value}
}

func TestExclusion(t *testing.T) {
	pauses := []history.Pause{{Client: 1, Start: at(10), End: at(20)}}
	for name, tc := range map[string]struct {
		holds holds
		want  int
	}{
		"in turn":                         {holds{hold(1, 2, 3), hold(2, 4, 5)}, 0},
		"two writers":                     {holds{hold(1, 2, 5), hold(2, 4, 6)}, 1},
		"several inside a long one":       {holds{hold(3, 5, 6), hold(1, 2, 9), hold(2, 3, 4)}, 2},
		"seen live only once":             {holds{hold(1, 2, 5), hold(2, 4, 4)}, 1},
		"never seen live":                 {holds{hold(2, 2, 5), hold(1, 4, 4, neverLive)}, 0},
		"different keys":                  {holds{hold(1, 2, 5), hold(2, 4, 6, keys("j"))}, 0},
		"one key of several":              {holds{hold(1, 2, 5), hold(2, 4, 6, keys("j", "k"))}, 1},
		"two readers":                     {holds{hold(1, 2, 5, reader), hold(2, 4, 6, reader)}, 0},
		"writer joins reader":             {holds{hold(1, 2, 5, reader), hold(2, 4, 6)}, 1},
		"reader joins writer":             {holds{hold(1, 2, 5), hold(2, 4, 6, reader)}, 1},
		"permits up to the limit":         {holds{hold(1, 2, 9, permit), hold(2, 3, 4, permit), hold(3, 5, 6, permit)}, 0},
		"permits past the limit":          {holds{hold(1, 2, 9, permit), hold(2, 3, 6, permit), hold(3, 5, 6, permit)}, 1},
		"weights up to the limit":         {holds{hold(1, 2, 3, permit, weight(2)), hold(2, 4, 6, permit)}, 0},
		"a heavy one joins":               {holds{hold(1, 2, 9, permit), hold(2, 4, 6, permit, weight(2))}, 1},
		"one joins a heavy one":           {holds{hold(1, 2, 9, permit, weight(2)), hold(2, 4, 6, permit)}, 1},
		"nested in turn":                  {holds{hold(1, 2, 9), hold(2, 3, 4, under(1)), hold(3, 5, 6, under(1))}, 0},
		"nested together":                 {holds{hold(1, 2, 9), hold(2, 3, 6, under(1)), hold(3, 5, 7, under(1))}, 1},
		"writer after a downgrade":        {holds{hold(1, 2, 4), hold(2, 3, 8, under(1), reader), hold(3, 5, 6)}, 1},
		"live on waking":                  {holds{hold(1, 2, 21, client(1)), hold(2, 18, 19)}, 0},
		"live long after waking":          {holds{hold(1, 2, 25, client(1)), hold(2, 18, 19)}, 1},
		"Err nil on waking":               {holds{hold(1, 2, 21, client(1), errNil), hold(2, 18, 19)}, 1},
		"overlap before the pause":        {holds{hold(1, 2, 21, client(1)), hold(2, 8, 9)}, 1},
		"the pause of some other process": {holds{hold(1, 2, 21, client(2)), hold(2, 18, 19, client(1))}, 1},
	} {
		h := &history.History{Holds: tc.holds, Pauses: pauses}
		assert.Len(t, exclusion(h, holdsByKey(h)), tc.want, name)
	}
}

func TestMovingLimit(t *testing.T) {
	limits := []history.LimitChange{
		{Limit: 2, Called: at(1), Returned: at(2)}, {Limit: 1, Called: at(10), Returned: at(13)},
		{Limit: 0, Called: at(20), Returned: at(21)}, {Limit: 3, Called: at(30)},
	}
	take := func(permits, call, from, to int) *history.Hold {
		return hold(int64(from), from, to, permit, weight(permits), called(call), func(h *history.Hold) { h.Limit = 0 })
	}
	for name, tc := range map[string]struct {
		holds holds
		want  int
	}{
		"kept through a cut":              {holds{take(1, 3, 4, 25), take(1, 3, 5, 25)}, 0},
		"over the limit":                  {holds{take(2, 3, 4, 25), take(1, 3, 5, 25)}, 1},
		"called while a cut is under way": {holds{take(2, 12, 15, 16)}, 0},
		"called after a cut":              {holds{take(2, 14, 15, 16)}, 1},
		"during a pause":                  {holds{take(1, 22, 29, 35)}, 1},
		"during a raise of unknown fate":  {holds{take(3, 22, 31, 35)}, 0},
	} {
		h := &history.History{Holds: tc.holds, Limits: limits}
		assert.Len(t, exclusion(h, holdsByKey(h)), tc.want, name)
	}
}

func TestTokens(t *testing.T) {
	for name, tc := range map[string]struct {
		holds holds
		want  int
	}{
		"rising":                      {holds{hold(1, 2, 3), hold(2, 4, 5)}, 0},
		"falling":                     {holds{hold(9, 2, 3), hold(2, 4, 5), hold(3, 6, 7)}, 2},
		"repeated":                    {holds{hold(1, 2, 3), hold(2, 4, 5, token(1))}, 1},
		"zero":                        {holds{hold(1, 2, 3, token(0))}, 1},
		"below one key of several":    {holds{hold(5, 2, 3, keys("j", "k")), hold(2, 4, 5)}, 1},
		"readers in any order":        {holds{hold(1, 2, 3), hold(3, 4, 5, reader), hold(2, 6, 7, reader)}, 0},
		"reader below a writer":       {holds{hold(2, 2, 3), hold(1, 4, 5, reader)}, 1},
		"writer below a reader":       {holds{hold(2, 2, 3, reader), hold(1, 4, 5)}, 1},
		"permits in any order":        {holds{hold(2, 2, 3, permit), hold(1, 4, 5, permit)}, 0},
		"nested":                      {holds{hold(7, 2, 9), hold(2, 3, 4, under(7))}, 0},
		"nested with its own token":   {holds{hold(1, 2, 9), hold(2, 3, 4, under(1), token(2))}, 1},
		"returned late, already lost": {holds{hold(2, 2, 3), hold(1, 4, 5, neverLive)}, 0},
		"called late, already lost":   {holds{hold(2, 2, 3), hold(1, 5, 6, neverLive, called(4))}, 1},
	} {
		h := &history.History{Holds: tc.holds}
		assert.Len(t, tokens(h, holdsByKey(h)), tc.want, name)
	}
}

func TestStore(t *testing.T) {
	first := hold(1, 2, 5, saw(history.Incremented, 0))
	for name, tc := range map[string]struct {
		holds                   holds
		commits                 []history.Commit
		notLinear, wrongUpdates int
	}{
		"in turn":              {holds{first, hold(2, 6, 7, saw(history.Incremented, 1))}, []history.Commit{commit(1, 1), commit(2, 2)}, 0, 0},
		"lost update":          {holds{first, hold(2, 3, 7, saw(history.Incremented, 0))}, []history.Commit{commit(1, 1), commit(2, 1)}, 1, 1},
		"fenced off":           {holds{first, hold(2, 3, 7, saw(history.Refused, 0))}, []history.Commit{commit(1, 1)}, 0, 0},
		"concurrent read":      {holds{first, hold(2, 3, 7, saw(history.Read, 0))}, []history.Commit{commit(1, 1)}, 0, 0},
		"stale read":           {holds{first, hold(2, 6, 7, saw(history.Read, 0))}, []history.Commit{commit(1, 1)}, 1, 0},
		"killed writer":        {holds{hold(1, 2, 2), hold(2, 6, 7, saw(history.Read, 1))}, []history.Commit{commit(1, 1)}, 0, 0},
		"write from the grave": {holds{hold(1, 2, 2), hold(2, 6, 7, saw(history.Read, 0))}, []history.Commit{commit(1, 1)}, 1, 0},
		"invented value":       {holds{hold(1, 2, 2), hold(2, 6, 7, saw(history.Read, 1))}, nil, 1, 0},
		"dropped write":        {holds{first}, nil, 0, 1},
		"refused, kept":        {holds{hold(1, 2, 5, saw(history.Refused, 0))}, []history.Commit{commit(1, 1)}, 0, 1},
	} {
		h := &history.History{Holds: tc.holds, Commits: tc.commits, Exits: []history.Exit{{At: at(4)}}}
		assert.Len(t, linearizable(h, time.Now().Add(time.Hour)), tc.notLinear, name)
		assert.Len(t, updates(h), tc.wrongUpdates, name)
	}
}

func increments(n int) *history.History {
	h := &history.History{}
	for i := range n {
		h.Holds = append(h.Holds, hold(int64(i+1), 2*i+2, 2*i+3, saw(history.Incremented, int64(i))))
	}
	return h
}

func TestCuttingIntoPiecesKeepsTheVerdict(t *testing.T) {
	later := time.Now().Add(time.Hour)
	h := increments(3 * pieceSize)
	require.Len(t, firstPiece(accessesByKey(h)["k"]), pieceSize)
	assert.Empty(t, linearizable(h, later))

	h.Holds = append(h.Holds, hold(-1, 2, 3*pieceSize, saw(history.Read, pieceSize+9)))
	assert.Empty(t, linearizable(h, later), "a slow read spans the place of the first cut")

	h = increments(3 * pieceSize)
	for _, hold := range h.Holds[pieceSize:] {
		hold.Accesses[0].Value--
	}
	assert.Len(t, linearizable(h, later), 1, "an update is lost exactly at a cut")
}

func TestRunningOutOfTimeIsAViolation(t *testing.T) {
	found := linearizable(increments(1), time.Now())
	require.Len(t, found, 1)
	assert.Contains(t, found[0].Text, "could not be checked in time")
}

func TestProgress(t *testing.T) {
	other := hold(9, 30, 31, client(1), keys("j"))
	for name, tc := range map[string]struct {
		holds holds
		stop  int
		want  int
	}{
		"resumed":            {holds{hold(1, 30, 31), other}, 200, 0},
		"a client is stuck":  {holds{hold(1, 2, 3), hold(2, 30, 31, client(1))}, 200, 1},
		"a key is stuck":     {holds{hold(1, 2, 3), hold(2, 30, 31, keys("j")), other}, 200, 1},
		"resumed too late":   {holds{hold(1, 150, 151), other}, 200, 2},
		"too early to tell":  {holds{hold(1, 2, 3), other}, 40, 0},
		"nobody ever worked": {nil, 40, 3},
	} {
		h := &history.History{
			Holds: tc.holds, Stop: at(tc.stop), Clients: 2, SteadyKeys: []string{"k"},
			Faults: []history.Fault{{Start: at(10), End: at(20)}},
		}
		assert.Len(t, progress(h, holdsByKey(h)), tc.want, name)
	}
}

func TestAllRunsEveryCheck(t *testing.T) {
	results := All(&history.History{
		Clients:    2,
		Holds:      holds{hold(2, 2, 5, saw(history.Incremented, 0)), hold(1, 3, 7, saw(history.Incremented, 0))},
		Commits:    []history.Commit{commit(2, 1), commit(1, 1)},
		Leftovers:  []string{"/k/lock-0000000001"},
		Complaints: []history.Complaint{{Text: "exit status 2"}},
	})
	require.Len(t, results, 7)
	for _, result := range results {
		assert.Len(t, result.Violations, 1, result.Name)
	}
}
