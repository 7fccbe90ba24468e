package zklocktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
)

// imageClassPath suits the official image, which starts in its release's folder,
// and one that is built from Debian's package.
const imageClassPath = "lib/*:" + debianClassPath

// checkDocker reports why the servers cannot be run in containers. It pulls their
// image, unless Docker has it.
func checkDocker(ctx context.Context, s settings) (err error) {
	unavailable := func(cause error) error {
		return fmt.Errorf("no container of %s (start Docker, and set ZKLOCKTEST_IMAGE to an image that it has or can pull): %w", s.image, cause)
	}
	defer func() {
		if p := recover(); p != nil { // how testcontainers says that it found no Docker
			err = unavailable(fmt.Errorf("%v", p))
		}
	}()
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer docker.Close()
	info, err := docker.Info(ctx, client.InfoOptions{})
	if err != nil {
		return unavailable(err)
	}
	if err := (daemon{docker.DaemonHost(), info.Info.OperatingSystem, info.Info.SecurityOptions}).obstacle(runtime.GOOS, s); err != nil {
		return fmt.Errorf("only ZKLOCKTEST_BACKEND=local can work here: %w", err)
	}
	if _, err := docker.ImageInspect(ctx, s.image); err == nil {
		return nil
	}
	pull, err := docker.ImagePull(ctx, s.image, client.ImagePullOptions{})
	if err == nil {
		err = pull.Wait(ctx)
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

// A daemon is what Docker says of itself.
type daemon struct {
	address, system string
	securityOptions []string
}

// obstacle returns what keeps a program on goos from using this daemon's containers.
func (d daemon) obstacle(goos string, s settings) error {
	address, err := url.Parse(d.address)
	if err != nil {
		return fmt.Errorf("the address of Docker: %w", err)
	}
	host := address.Hostname()
	remote := host != "" && host != "localhost" && !net.ParseIP(host).IsLoopback()
	ownNetwork := goos != "linux" || strings.Contains(d.system, "Docker Desktop") || slices.Contains(d.securityOptions, "name=rootless")
	switch {
	case goos == "windows":
		return errors.New("containers cannot mount the servers' folders under their Windows paths")
	case remote:
		return fmt.Errorf("containers on %s share neither the files nor the loopback of this machine", host)
	case s.servers > 1 && ownNetwork:
		return errors.New("several servers in containers need host networking, which Docker lacks when it is rootless or in a virtual machine")
	}
	return nil
}

// publishesPorts reports whether the server has a network of its own. Several
// servers share the host's instead, since they reach each other through relays
// on its loopback.
func (e *Ensemble) publishesPorts() bool { return e.settings.backend == Containers && e.Size() == 1 }

type containerProcess struct {
	container *testcontainers.DockerContainer
}

// startContainer runs a fresh container on the server's folder.
func (e *Ensemble) startContainer(ctx context.Context, s *server, command func(classPath string) []string) (*containerProcess, error) {
	var exposed []string
	bindings := network.PortMap{}
	for _, port := range []int{s.clientPort, s.securePort} {
		if name := strconv.Itoa(port); e.publishesPorts() {
			exposed = append(exposed, name+"/tcp")
			bindings[network.MustParsePort(name+"/tcp")] = []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: name}}
		}
	}
	c, err := testcontainers.Run(ctx, e.settings.image,
		testcontainers.WithEntrypoint("sh", "-c", `exec "$@" >"$0" 2>&1`, s.logFile()),
		testcontainers.WithCmd(command(imageClassPath)...),
		testcontainers.WithExposedPorts(exposed...),
		testcontainers.WithConfigModifier(func(config *container.Config) {
			config.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()) // so that Close can remove the data
		}),
		testcontainers.WithHostConfigModifier(func(config *container.HostConfig) {
			config.Binds, config.PortBindings = []string{e.dir + ":" + e.dir}, bindings
			if !e.publishesPorts() {
				config.NetworkMode = "host"
			}
		}))
	if err != nil {
		return nil, errors.Join(
			fmt.Errorf("starting a container (without the reaper's image, set TESTCONTAINERS_RYUK_DISABLED=true): %w", err),
			testcontainers.TerminateContainer(c))
	}
	return &containerProcess{c}, nil
}

func (p *containerProcess) kill() error {
	_ = p.signal("KILL") // it may have exited by itself
	return testcontainers.TerminateContainer(p.container, testcontainers.StopTimeout(0))
}

func (p *containerProcess) setPaused(paused bool) error {
	if paused {
		return p.signal("STOP")
	}
	return p.signal("CONT")
}

func (p *containerProcess) signal(name string) error {
	docker, err := testcontainers.NewDockerClientWithOpts(context.Background())
	if err != nil {
		return err
	}
	defer docker.Close()
	_, err = docker.ContainerKill(context.Background(), p.container.ID, client.ContainerKillOptions{Signal: name})
	return err
}

func (p *containerProcess) exited() bool {
	state, err := p.container.State(context.Background())
	return err == nil && !state.Running
}
