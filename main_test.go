package zklock_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// serverAddress is the real server that the tests share, each under a directory of its own.
// There is none under -short.
var serverAddress = os.Getenv("ZKLOCKTEST_SERVERS")

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	// The tests mostly wait, so by default more of them run at once than there may be cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	flag.Parse()
	m.Run()
	return goleak.Find()
}
