package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/examples/stock/shop"
	"github.com/zklock/zklock/zklocktest"
)

const runMainVariable = "EXAMPLE_RUN_MAIN"

// TestMain runs main in the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// command prepares the example as a process of its own, which is killed when the test ends.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// run returns the output of a command line, which must exit with code.
func run(t *testing.T, code int, line string) string {
	t.Helper()
	cmd := command(t, strings.Fields(line)...)
	output, err := cmd.CombinedOutput()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%v\n%s", err, output)
	return string(output)
}

func TestRush(t *testing.T) {
	flags := "-duration 0 -wait 1m -servers " + zklocktest.Start(t).Servers()

	t.Run("one product", func(t *testing.T) {
		output := run(t, 0, flags)
		assert.Equal(t, 20, strings.Count(output, "sku-1: bought"))
		assert.Equal(t, 30, strings.Count(output, "sku-1: sold out"))
		assert.Contains(t, output, "ok: exactly 20 sold from a stock of 20")
		assert.NotContains(t, output, "sustained")

		pids := regexp.MustCompile(`pid \d+`).FindAllString(output, -1)
		slices.Sort(pids)
		assert.Len(t, slices.Compact(pids), 5)
	})

	t.Run("several items in an order", func(t *testing.T) {
		output := run(t, 0, flags+" -products 3 -buyers 45 -stock 5")
		assert.Contains(t, output, "sku-1 + sku-2 + sku-3: ")
		assert.Contains(t, output, "ok: exactly 15 sold from a stock of 15")
	})
}

func TestSustainedSaleAcrossZones(t *testing.T) {
	if testing.Short() {
		t.Skip("needs ZooKeeper servers")
	}
	output := run(t, 0, "-buyers 3 -processes 3 -rate 100 -duration 2s -wait 1m")
	assert.Regexp(t, `orders a second.*\n +\d+s +\d+ `, output)
	assert.Regexp(t, `all +[1-9]\d* +\S+ +180 +20 +0\n`, output)
	assert.Contains(t, output, "ok: exactly 180 sold from a stock of 180")
}

func TestNoLockOversells(t *testing.T) {
	assert.Contains(t, run(t, 1, "-no-lock -stock 2 -buyers 20 -processes 2"), "error: oversold")
}

func TestAudit(t *testing.T) {
	order := shop.Order{Items: map[string]int{"a": 1}}
	sale, refusal := result{Order: order, Outcome: bought}, result{Order: order, Outcome: gaveUp}
	require.NoError(t, audit(1, []result{sale, refusal}, map[string]int{"a": 0}, false))
	require.NoError(t, audit(2, []result{sale}, map[string]int{"a": 1}, false))
	require.ErrorContains(t, audit(1, []result{sale, sale}, map[string]int{"a": 0}, false), "oversold")
	require.ErrorContains(t, audit(2, []result{sale, sale}, map[string]int{"a": 1}, false), "miscounted")
	require.ErrorContains(t, audit(2, []result{sale, refusal}, map[string]int{"a": 1}, false), "undersold")
	require.NoError(t, audit(2, []result{sale, refusal}, map[string]int{"a": 1}, true))
	require.ErrorContains(t, audit(2, []result{sale, {Order: order, Outcome: failed}}, map[string]int{"a": 1}, true), "undersold")
}

func TestBadFlags(t *testing.T) {
	for line, message := range map[string]string{
		"-buyers 0":      "-buyers must be",
		"-processes 500": "-processes must be",
		"-products 0":    "-products must be",
		"-stock -1":      "-stock must not",
		"-wait -1s":      "-wait must not",
		"-rate 0":        "-rate must be",
		"-duration -1s":  "-duration must not",
		"-duration 1h":   "at most 100000 orders",
		"-no-lock true":  `unexpected argument "true"`,
	} {
		assert.Contains(t, run(t, 2, line), message)
	}
}
