package peer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/semver"

	"github.com/zklock/zklock/internal/testbed"
)

// A driver is a program from testdata that takes another library's locks on request.
//
// A request is the line "HANDLE VERB ARG...". Its reply, once the verb has finished, is
// "HANDLE ok ANSWER" or "HANDLE REASON". A handle names one lock and has one request at a time;
// different handles run concurrently. The program ends when its input does.
type driver struct {
	version  string // of the library
	cmd      *exec.Cmd
	requests io.WriteCloser
	exited   chan struct{}
	handles  atomic.Int64

	mu      sync.Mutex
	replies map[string]chan string // by handle
}

func startCurator(servers string) (*driver, error) {
	// From 3.9 ZooKeeper's client needs Netty, which an unpacked release keeps with its server.
	classPath, err := filepath.Glob(filepath.Join(os.Getenv("ZOOKEEPER_HOME"), "lib", "netty-*.jar"))
	if err != nil {
		return nil, err
	}
	for _, jar := range []string{
		"curator-client", "curator-framework", "curator-recipes", "guava",
		"slf4j-api", "slf4j-nop", "zookeeper", "zookeeper-jute",
	} {
		classPath = append(classPath, filepath.Join(cmp.Or(os.Getenv("CURATOR_JARS"), "/usr/share/java"), jar+".jar"))
	}
	return startDriver("default-jdk-headless and libcurator-recipes-java", exec.Command("java",
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m",
		"-Djdk.net.hosts.file="+os.DevNull, // Curator looks up the machine's name; keep that off the network.
		"-Dzookeeper.sasl.client=false",
		"-cp", strings.Join(classPath, ":"), "testdata/CuratorPeer.java", servers, curatorOwner))
}

func startKazoo(servers string) (*driver, error) {
	return startDriver("python3-kazoo", exec.Command("/usr/bin/python3", "testdata/kazoo_peer.py", servers, kazooOwner))
}

// startDriver returns once cmd has answered a request. needs names the packages that it runs on.
func startDriver(needs string, cmd *exec.Cmd) (*driver, error) {
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w (install %s)", err, needs)
	}
	d := &driver{cmd: cmd, requests: requests, exited: make(chan struct{}), replies: map[string]chan string{}}
	go d.dispatch(replies)
	if d.version, err = d.newHandle().ask("version"); err != nil {
		return nil, errors.Join(fmt.Errorf("%w (install %s)", err, needs), d.stop())
	}
	if !semver.IsValid("v" + d.version) {
		return nil, errors.Join(fmt.Errorf("%s gives the version %q", cmd.Args[0], d.version), d.stop())
	}
	return d, nil
}

// before reports whether the library is older than version.
func (d *driver) before(version string) bool { return semver.Compare("v"+d.version, "v"+version) < 0 }

func (d *driver) dispatch(replies io.Reader) {
	defer close(d.exited)
	for lines := bufio.NewScanner(replies); lines.Scan(); {
		name, outcome, _ := strings.Cut(lines.Text(), " ")
		d.mu.Lock()
		reply, ok := d.replies[name]
		delete(d.replies, name)
		d.mu.Unlock()
		if ok {
			reply <- outcome
		} else {
			fmt.Fprintln(os.Stderr, lines.Text())
		}
	}
}

func (d *driver) stop() error {
	err := d.requests.Close()
	select {
	case <-d.exited:
	case <-time.After(testbed.Patience):
		err = d.cmd.Process.Kill()
	}
	return errors.Join(err, d.cmd.Wait())
}

// A handle is one lock inside a driver.
type handle struct {
	driver *driver
	name   string
}

func (d *driver) newHandle() handle {
	return handle{d, strconv.FormatInt(d.handles.Add(1), 10)}
}

func (h handle) ask(request ...string) (string, error) {
	reply := make(chan string, 1)
	h.driver.mu.Lock()
	h.driver.replies[h.name] = reply
	h.driver.mu.Unlock()
	if _, err := fmt.Fprintln(h.driver.requests, h.name, strings.Join(request, " ")); err != nil {
		return "", err
	}
	var outcome string
	select {
	case outcome = <-reply:
	case <-h.driver.exited:
		outcome = "the program has exited"
	case <-time.After(testbed.Patience):
		outcome = "no reply"
	}
	answer, ok := strings.CutPrefix(outcome, "ok ")
	if !ok {
		return "", fmt.Errorf("%s %v: %s", h.driver.cmd.Args[0], request, outcome)
	}
	return answer, nil
}

func (h handle) call(request ...string) error {
	_, err := h.ask(request...)
	return err
}

// must returns the answer to a request that has to succeed.
func (h handle) must(t *testing.T, request ...string) string {
	t.Helper()
	answer, err := h.ask(request...)
	require.NoError(t, err)
	return answer
}

func (h handle) acquire(context.Context) error { return h.call("acquire") }
func (h handle) release() error                { return h.call("release") }
