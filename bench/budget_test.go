package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBudgetPassesSavedTimeOn(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	b := &budget{end: at(100), left: 4}
	assert.Equal(t, at(25), b.spend(1, at(0)))
	assert.Equal(t, at(70), b.spend(2, at(10)))
	assert.Equal(t, at(100), b.spend(1, at(80)))
}
