package zklocktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	mainClass     = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
	servingStatus = "Mode: "
	statusTimeout = time.Second
)

var leaderStatus = regexp.MustCompile(`(?s)Zxid: 0x([0-9a-f]+).*Mode: (leader|standalone)`)

// A process is a running server, on either backend.
type process interface {
	kill() error
	setPaused(paused bool) error
	exited() bool
}

type server struct {
	dir                                                          string
	clientPort, securePort, quorumPort, electionPort, masterPort int
	peerHost                                                     string // where other servers find it
	observer                                                     bool

	mu      sync.Mutex
	process process // nil while killed
	paused  bool
}

func (s *server) peerAddr(port int) string { return net.JoinHostPort(s.peerHost, strconv.Itoa(port)) }

func (s *server) logFile() string { return filepath.Join(s.dir, "server.log") }

func (e *Ensemble) start(ctx context.Context, s *server) (err error) {
	command := func(classPath string) []string {
		return slices.Concat([]string{"java"}, loggingFlags(s.dir), e.settings.sasl.jvmFlags(e.dir), e.settings.jvmFlags, []string{
			"-XX:-UsePerfData", "-Dzookeeper.DigestAuthenticationProvider.superDigest=" + superDigest(),
			"-cp", classPath, mainClass, filepath.Join(s.dir, "zoo.cfg"),
		})
	}
	var p process
	if e.settings.backend == Containers {
		p, err = e.startContainer(ctx, s, command)
	} else {
		p, err = startLocal(e.settings.home, s, command)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process = p
	return nil
}

func (s *server) kill() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.process
	if s.process, s.paused = nil, false; p == nil {
		return nil
	}
	return p.kill()
}

func (s *server) setPaused(paused bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return errors.New("zklocktest: the server is not running")
	}
	s.paused = paused
	return s.process.setPaused(paused)
}

func (s *server) exited() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process == nil || s.process.exited()
}

// ask sends one of ZooKeeper's four-letter commands.
func (s *server) ask(command string) (string, error) {
	s.mu.Lock()
	paused := s.paused
	s.mu.Unlock()
	if paused {
		return "", errors.New("the server is paused")
	}
	conn, err := dial(loopback(s.clientPort))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, command); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	if len(answer) == 0 {
		return "", errors.Join(errors.New("no answer"), err)
	}
	return string(answer), nil
}

// dial returns a connection for one short exchange.
func dial(addr string) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", addr, statusTimeout)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(statusTimeout))
}

func (s *server) awaitStatus(ctx context.Context, want string) error {
	return retry(ctx, func() error {
		status, err := s.ask("srvr")
		switch {
		case err == nil && strings.Contains(status, want):
			return nil
		case s.exited():
			output, _ := os.ReadFile(s.logFile()) // only for the message
			return fmt.Errorf("%w: the server has exited:\n%s", errFinal, output[max(0, len(output)-2000):])
		default:
			return errors.Join(fmt.Errorf("the server at %s is not ready: %q", loopback(s.clientPort), status), err)
		}
	})
}

func (s *server) leads() (zxid int64, ok bool) {
	status, _ := s.ask("srvr") // one that does not answer does not lead
	match := leaderStatus.FindStringSubmatch(status)
	if match == nil {
		return 0, false
	}
	zxid, err := strconv.ParseInt(match[1], 16, 64)
	return zxid, err == nil
}

// Metric returns a number from the mntr command of server i, such as
// "zk_znode_count", "zk_watch_count" or "zk_packets_received".
func (e *Ensemble) Metric(i int, name string) (int64, error) {
	var report string
	err := retry(context.Background(), func() (err error) {
		if report, err = e.servers[i].ask("mntr"); err != nil && e.servers[i].exited() {
			return fmt.Errorf("zklocktest: %w: server %d is not running", errFinal, i)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(report) {
		if value, ok := strings.CutPrefix(line, name+"\t"); ok {
			return strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		}
	}
	return 0, fmt.Errorf("zklocktest: server %d does not report %s: %.100q", i, name, report)
}
