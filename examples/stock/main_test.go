package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/examples/internal/demotest"
	"github.com/zklock/zklock/examples/stock/shop"
)

func TestMain(m *testing.M) { demotest.Main(m, main) }

func TestSale(t *testing.T) {
	servers := demotest.Servers(t)

	t.Run("one product", func(t *testing.T) {
		p := demotest.Start(t, "-servers", servers, "-wait", "1m")
		require.Zero(t, p.Wait())
		assert.Equal(t, 20, strings.Count(p.Output(), "sku-1: bought"))
		assert.Equal(t, 30, strings.Count(p.Output(), "sku-1: sold out"))
		assert.Contains(t, p.Output(), "ok: exactly 20 sold from a stock of 20")

		pids := regexp.MustCompile(`pid \d+`).FindAllString(p.Output(), -1)
		slices.Sort(pids)
		assert.Len(t, slices.Compact(pids), 5)
	})

	t.Run("several items in an order", func(t *testing.T) {
		p := demotest.Start(t, "-servers", servers, "-wait", "1m", "-products", "3", "-buyers", "45", "-stock", "5")
		require.Zero(t, p.Wait())
		assert.Contains(t, p.Output(), "sku-1 + sku-2 + sku-3: ")
		assert.Contains(t, p.Output(), "ok: exactly 15 sold from a stock of 15")
	})
}

func TestNoLockOversells(t *testing.T) {
	p := demotest.Start(t, "-no-lock", "-stock", "2", "-buyers", "20", "-processes", "2")
	require.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Output(), "error: oversold")
}

func TestAudit(t *testing.T) {
	order := shop.Order{Items: map[string]int{"a": 1}}
	sale, refusal := result{Order: order, Outcome: bought}, result{Order: order, Outcome: gaveUp}
	require.NoError(t, audit(1, []result{sale, refusal}, map[string]int{"a": 0}))
	require.NoError(t, audit(2, []result{sale}, map[string]int{"a": 1}))
	require.ErrorContains(t, audit(1, []result{sale, sale}, map[string]int{"a": 0}), "oversold")
	require.ErrorContains(t, audit(2, []result{sale, sale}, map[string]int{"a": 1}), "miscounted")
	require.ErrorContains(t, audit(2, []result{sale, refusal}, map[string]int{"a": 1}), "undersold")
}

func TestBadFlags(t *testing.T) {
	demotest.RefusesFlags(t, map[string]string{
		"-buyers 0":      "-buyers must be",
		"-processes 500": "-processes must be",
		"-products 0":    "-products must be",
		"-stock -1":      "-stock must not",
		"-wait -1s":      "-wait must not",
		"-child 1":       "set by the demo itself",
		"-no-lock true":  `unexpected argument "true"`,
	})
}
