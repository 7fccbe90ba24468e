package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func bothLanes(seed uint64, kinds []faultKind, duration time.Duration) (lines []string, names map[string]bool) {
	names = map[string]bool{}
	for _, l := range []lane{serverLane, clientLane} {
		for _, s := range plan(seed, l, kinds, duration) {
			lines = append(lines, fmt.Sprint(s.kind.name, s.at, s.length, s.roll))
			names[s.kind.name] = true
		}
	}
	return lines, names
}

func TestTheSeedDecidesThePlan(t *testing.T) {
	first, names := bothLanes(1, faultKinds, 20*time.Minute)
	again, _ := bothLanes(1, faultKinds, 20*time.Minute)
	other, _ := bothLanes(2, faultKinds, 20*time.Minute)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, other)
	assert.Len(t, names, len(faultKinds))
	assert.InDelta(t, 180, len(first), 20)
}

func TestTheShortestRunHasRoomForAnyFault(t *testing.T) {
	for _, kind := range faultKinds {
		for seed := range uint64(100) {
			_, names := bothLanes(seed, []faultKind{kind}, minDuration)
			require.Equal(t, map[string]bool{kind.name: true}, names)
		}
	}
}

func TestParseKinds(t *testing.T) {
	kinds, err := parseKinds("kill-client, kill-leader")
	require.NoError(t, err)
	require.Len(t, kinds, 2)
	assert.Equal(t, "kill-leader", kinds[1].name)

	_, err = parseKinds("kill-client,flood")
	assert.ErrorContains(t, err, `"flood"`)
}
