package zklock_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/zklock/zklock/zklocktest"
)

// serverAddress is the real server that the tests share, each under a directory of its own.
// There is none under -short.
var serverAddress string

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
	if testing.Short() {
		m.Run()
		return goleak.Find()
	}
	server, err := zklocktest.Launch(context.Background())
	if err != nil {
		return err
	}
	serverAddress = server.Servers()
	harness := goleak.IgnoreCurrent()
	m.Run()
	if err := server.Close(); err != nil {
		return err
	}
	return goleak.Find(harness)
}
