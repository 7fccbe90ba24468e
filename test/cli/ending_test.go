//go:build unix

package cli

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
)

// longSession outlasts a test's patience, so that a lock which is not released stays taken.
const longSession = " --session-timeout 2m "

func TestLockIsFreeHoweverZklockIsEnded(t *testing.T) {
	f := newFixture(t)
	for _, sig := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGALRM, syscall.SIGXCPU,
		syscall.SIGABRT, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS,
	} {
		p := f.start("run"+longSession+"PATH sh -c", "ulimit -c 0; echo in; exec sleep 600")
		p.expect("in")
		p.signal(sig)
		assert.NotContains(t, p.exits(128+int(sig)).stderr.String(), "goroutine")
		require.Empty(t, f.contenders(), "%v", sig)
	}
}

func TestStoppedCommandIsEnded(t *testing.T) {
	f := newFixture(t)
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, 0} {
		p := f.start("run"+longSession+"PATH sh -c", "echo group $$; exec sleep 600")
		require.NoError(t, syscall.Kill(p.expectGroup(), syscall.SIGSTOP))
		f.start("run -w 0.1 PATH true").exits(1)
		if sig == 0 {
			sig = syscall.SIGTERM
			f.start("revoke PATH").exits(0)
		} else {
			p.signal(sig)
		}
		p.exits(128 + int(sig))
		require.Empty(t, f.contenders())
	}
}

func TestKillingASuspendedRunFreesTheLock(t *testing.T) {
	f := newFixture(t)
	p := f.shell(echoLine, `zklock run`+longSession+`$P sh -c "$S"`)
	p.expectGroup()
	p.send(ctrlZ)
	p.expect("Stopped")
	p.send("kill %1\n")
	f.awaitContenders(0)
}

func TestStandardErrorNeverKeepsTheLock(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, r, w *os.File){
		"closed": func(t *testing.T, r, _ *os.File) { require.NoError(t, r.Close()) },
		"full": func(t *testing.T, _, w *os.File) {
			fd := int(w.Fd())
			require.NoError(t, syscall.SetNonblock(fd, true))
			for err := error(nil); err == nil; {
				_, err = syscall.Write(fd, []byte{0})
			}
			require.NoError(t, syscall.SetNonblock(fd, false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			r, w, err := os.Pipe()
			require.NoError(t, err)
			defer r.Close()
			defer w.Close()
			spoil(t, r, w)
			cmd := f.command("run --verbose"+longSession+"PATH sh -c", "echo in; exec sleep 600")
			var stdout transcript
			cmd.Stdout, cmd.Stderr = &stdout, w
			require.NoError(t, cmd.Start())
			t.Cleanup(func() { _ = cmd.Wait() })
			testbed.Await(t, "the command", func() bool { return stdout.String() != "" })
			f.start("revoke PATH").exits(0)
			f.awaitContenders(0)
		})
	}
}

func TestRevocationIsReportedWhileTheCommandRuns(t *testing.T) {
	f := newFixture(t)
	p := f.start("run PATH sh -c", stubborn)
	p.expectGroup()
	f.start("revoke PATH").exits(0)
	p.expectMessage("the lock was revoked")
	p.expect("told")
}

func TestCommandCanSignalZklockAsItsParent(t *testing.T) {
	f := newFixture(t)
	f.start("run PATH sh -c", "kill $PPID; exec sleep 600").exits(128 + 15)
}
