package cli

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGroupDiesWithZklock(t *testing.T) {
	f := newFixture(t)
	p := f.start("run PATH -- sh -c", `trap "" TERM HUP IO USR1; sleep 600 & trap "echo forwarded" USR1; echo in; wait; wait`)
	p.expect("in")
	p.signal(syscall.SIGUSR1) // once it forwards signals, zklock has finished starting the command
	p.expect("forwarded")
	p.signal(syscall.SIGKILL)
	assert.Equal(t, -1, p.status(), "the output ends only when sh and sleep are both dead")
}
