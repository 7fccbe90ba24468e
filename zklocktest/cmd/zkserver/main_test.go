//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// asCommand makes the test's program act as zkserver.
const asCommand = "ZKSERVER_TEST_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(cmd.Environ(), asCommand+"=1")
	return cmd
}

func listen(t *testing.T) (listener net.Listener, port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, err = net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)
	return listener, port
}

func TestItServesUntilStoppedAndLeavesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a server")
	}
	for name, stop := range map[string]func(*os.Process, io.Closer) error{
		"by the end of its input": func(_ *os.Process, input io.Closer) error { return input.Close() },
		"by an interrupt":         func(p *os.Process, _ io.Closer) error { return p.Signal(os.Interrupt) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			free, port := listen(t)
			require.NoError(t, free.Close())
			cmd, data := command(t, "-until-eof", "-port", port), t.TempDir()
			cmd.Env, cmd.Stderr = append(cmd.Env, "TMPDIR="+data), os.Stderr
			input, err := cmd.StdinPipe()
			require.NoError(t, err)
			output, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())

			lines := bufio.NewScanner(output)
			require.True(t, lines.Scan())
			servers := lines.Text()
			require.Equal(t, "127.0.0.1:"+port, servers)
			client, err := zklock.Connect(t.Context(), servers)
			require.NoError(t, err)
			require.NoError(t, client.Close())

			require.NoError(t, stop(cmd.Process, input))
			assert.False(t, lines.Scan(), "it printed a second line")
			require.NoError(t, cmd.Wait())
			left, err := os.ReadDir(data)
			require.NoError(t, err)
			assert.Empty(t, left)
			_, err = net.Dial("tcp", servers)
			assert.Error(t, err)
		})
	}
}

func TestItSaysWhatIsWrong(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a backend")
	}
	taken, port := listen(t)
	defer taken.Close()
	for argument, complaint := range map[string]string{
		"-port=" + port: fmt.Sprintf("port %s cannot be had", port),
		"-port=65536":   "between 1 and 65535",
		"-servers=0":    "at least 1 server",
		"3":             `only flags, not "3"`,
	} {
		out, err := command(t, argument).CombinedOutput()
		require.Error(t, err, argument)
		assert.Contains(t, string(out), complaint)
	}
}
