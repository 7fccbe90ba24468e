package fault

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// Tests that mostly wait call t.Parallel. Those that load the machine or count
// what the whole process or server has do not, and so run first and alone.
func TestMain(m *testing.M) {
	// The default, one test a core, would leave the cores idle. Many more would
	// starve the sessions that have short timeouts.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(withServers{m})
}

type withServers struct{ m *testing.M }

func (w withServers) Run() int {
	code := w.m.Run()
	for _, s := range []*sharedServers{&oneServer, &threeServers} {
		if err := s.close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	return code
}
