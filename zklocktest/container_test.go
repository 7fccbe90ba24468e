package zklocktest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestObstaclesToContainers(t *testing.T) {
	const socket = "unix:///var/run/docker.sock"
	for _, c := range []struct {
		goos      string
		daemon    daemon
		servers   int
		complaint string
	}{
		{"linux", daemon{address: socket}, 3, ""},
		{"linux", daemon{address: "tcp://127.0.0.1:2375"}, 3, ""},
		{"darwin", daemon{address: socket, system: "Docker Desktop"}, 1, ""},
		{"darwin", daemon{address: socket}, 3, "host networking"},
		{"linux", daemon{address: socket, system: "Docker Desktop"}, 3, "host networking"},
		{"linux", daemon{address: socket, securityOptions: []string{"name=rootless"}}, 3, "host networking"},
		{"linux", daemon{address: "tcp://docker.invalid:2375"}, 1, "containers on docker.invalid"},
		{"windows", daemon{address: "npipe:////./pipe/docker_engine"}, 1, "Windows paths"},
	} {
		if err := c.daemon.obstacle(c.goos, settings{servers: c.servers}); c.complaint == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.ErrorContains(t, err, c.complaint, "%+v", c)
		}
	}
}
