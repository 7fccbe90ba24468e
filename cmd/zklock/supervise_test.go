package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestKillIsDueWithinASixteenthOfTheSessionTimeout(t *testing.T) {
	for _, timeout := range []time.Duration{time.Second, 30 * time.Second, time.Hour} {
		assert.Less(t, killDelay(timeout), timeout/16)
		assert.Greater(t, killDelay(timeout), timeout/32, "TERM should have time to work")
	}
}
