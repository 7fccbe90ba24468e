//go:build unix

package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
)

// A process is a program under test, in a session of its own.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	input          io.WriteCloser
	stdout, stderr transcript // on a terminal, all output is in stdout
	read           int        // how much of stdout expect has passed
	ended          chan struct{}
}

// start starts cmd on pipes, with no terminal. It counts as ended once its descendants have closed them too.
func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd}
	var err error
	p.input, err = cmd.StdinPipe()
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, cmd.Start())
	p.await(func() {})
	return p
}

// startOnTerminal starts cmd as the leader of a session on a new pseudo-terminal.
func startOnTerminal(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 500})
	require.NoError(t, err)
	p := &process{t: t, cmd: cmd, input: terminal}
	p.await(func() { _, _ = io.Copy(&p.stdout, terminal) })
	return p
}

func (p *process) await(drain func()) {
	p.ended = make(chan struct{})
	go func() {
		drain()
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	p.t.Cleanup(func() { // the test's context has ended, which kills the process
		_ = p.input.Close()
		p.status()
	})
}

func (p *process) String() string {
	return fmt.Sprintf("%s\nstdout: %s\nstderr: %s", p.cmd, &p.stdout, &p.stderr)
}

// status waits for the end and returns the exit status.
func (p *process) status() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(testbed.Patience):
		require.FailNow(p.t, "still running", "%s", p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// exits requires the process to end with status.
func (p *process) exits(status int) *process {
	p.t.Helper()
	require.Equal(p.t, status, p.status(), "%s", p)
	return p
}

// expect waits for output, after what it last matched, that matches pattern. It returns the last group.
func (p *process) expect(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	p.awaitMatch(re, func() string { return p.stdout.String()[p.read:] })
	unread := p.stdout.String()[p.read:]
	p.read += re.FindStringIndex(unread)[1]
	groups := re.FindStringSubmatch(unread)
	return groups[len(groups)-1]
}

// expectMessage waits until standard error matches pattern.
func (p *process) expectMessage(pattern string) {
	p.t.Helper()
	p.awaitMatch(regexp.MustCompile(pattern), p.stderr.String)
}

func (p *process) awaitMatch(re *regexp.Regexp, text func() string) {
	p.t.Helper()
	testbed.Eventually(p.t, func() error {
		ended := testbed.Closed(p.ended)
		if re.MatchString(text()) {
			return nil
		}
		err := fmt.Errorf("expected %q from %s", re, p)
		require.False(p.t, ended, "%v", err)
		return err
	})
}

// expectGroup reads the output of the command's "echo group $$".
func (p *process) expectGroup() int {
	p.t.Helper()
	group, err := strconv.Atoi(p.expect(`group (\d+)\s`))
	require.NoError(p.t, err)
	return group
}

func (p *process) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.input, text)
	require.NoError(p.t, err)
}

func (p *process) signal(sig os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(sig))
}

func requireGone(t *testing.T, group int) {
	t.Helper()
	require.ErrorIs(t, syscall.Kill(-group, 0), syscall.ESRCH, "the command's group is alive")
}
