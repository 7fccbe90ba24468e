package zklocktest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReleaseLogsOnlyItsErrors(t *testing.T) {
	if _, err := exec.LookPath("apt-get"); err != nil || testing.Short() {
		t.Skip("needs servers from Debian's archive")
	}
	t.Parallel()
	for logger, release := range map[string]string{"logback": "trixie", "log4j": "bullseye"} {
		t.Run(logger, func(t *testing.T) {
			fetch := exec.CommandContext(t.Context(), "../scripts/fetch-release", release)
			fetch.Stderr = t.Output()
			out, err := fetch.Output()
			require.NoError(t, err)
			home := WithHome(strings.TrimSpace(string(out)))

			e := Start(t, home)
			require.NoError(t, e.Create("/not-worth-logging", nil))
			log, err := os.ReadFile(e.servers[0].logFile())
			require.NoError(t, err)
			assert.NotRegexp(t, "DEBUG|INFO", string(log))

			_, err = Launch(t.Context(), home, WithConfig("tickTime", "soon"))
			assert.ErrorContains(t, err, `For input string: "soon"`)
		})
	}
}
