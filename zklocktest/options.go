package zklocktest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"time"
)

// A Backend is a way to run servers.
type Backend string

// The backends.
const (
	// Containers runs each server in Docker.
	Containers Backend = "containers"
	// Local runs each server as a Java process, from ZOOKEEPER_HOME or from
	// Debian's zookeeper package.
	Local Backend = "local"
)

// DefaultImage is the official ZooKeeper image.
const DefaultImage = "zookeeper:3.9"

// An Option configures an [Ensemble].
type Option func(*settings)

type settings struct {
	servers         int
	observers       int
	observerMasters bool
	zoneRoundTrip   time.Duration
	port            int
	backend         Backend
	home            string
	image           string
	tick            time.Duration
	config          map[string]string
	jvmFlags        []string
	tls             bool
	sasl            saslSettings
	worn            []string
}

func newSettings(opts []Option) settings {
	s := settings{
		servers: 1,
		backend: Backend(os.Getenv("ZKLOCKTEST_BACKEND")),
		image:   cmp.Or(os.Getenv("ZKLOCKTEST_IMAGE"), DefaultImage),
		home:    os.Getenv("ZOOKEEPER_HOME"),
		tick:    500 * time.Millisecond,
		config:  map[string]string{},
		// For a quick start and little CPU.
		jvmFlags: []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx768m"},
	}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

func (s settings) check() error {
	switch {
	case s.servers < 1:
		return fmt.Errorf("an ensemble needs at least 1 server, not %d", s.servers)
	case s.observers < 0:
		return fmt.Errorf("an ensemble cannot have %d observers", s.observers)
	case s.observers > 0 && s.servers < 2:
		return errors.New("observers need at least 2 servers that vote: add WithServers(3)")
	case s.observerMasters && s.observers == 0:
		return errors.New("WithObserverMasters needs WithObservers")
	case s.zoneRoundTrip < 0:
		return fmt.Errorf("the delay between zones is negative: %v", s.zoneRoundTrip)
	case s.tick < time.Millisecond:
		return fmt.Errorf("the tick time is at least 1ms, not %v", s.tick)
	case s.port < 0 || s.port > math.MaxUint16+1-s.servers-s.observers:
		return fmt.Errorf("the servers' ports must lie between 1 and 65535, and cannot start at %d", s.port)
	}
	return nil
}

// WithServers sets the number of servers that vote; the default is 1.
func WithServers(n int) Option { return func(s *settings) { s.servers = n } }

// WithObservers adds n servers that serve clients and do not vote. They are
// numbered after those that do.
func WithObservers(n int) Option { return func(s *settings) { s.observers = n } }

// WithObserverMasters makes observers learn from a follower instead of the leader,
// through observerMasterPort. [Ensemble.ObserverMaster] says from which.
func WithObserverMasters() Option { return func(s *settings) { s.observerMasters = true } }

// WithZoneDelay puts each server in a zone of its own, and adds roundTrip, half
// each way, to the traffic between zones. [Ensemble.NewLinkInZone] places a client.
func WithZoneDelay(roundTrip time.Duration) Option {
	return func(s *settings) { s.zoneRoundTrip = roundTrip }
}

// WithPort gives server i the client port first+i. The default, 0, picks free ones.
func WithPort(first int) Option { return func(s *settings) { s.port = first } }

// WithBackend chooses the backend. The default is ZKLOCKTEST_BACKEND, or else
// [Containers] if Docker can get the image and run such an ensemble, or else [Local].
func WithBackend(backend Backend) Option { return func(s *settings) { s.backend = backend } }

// WithHome runs [Local] servers from the release that is unpacked in dir, whatever
// ZOOKEEPER_HOME and ZKLOCKTEST_BACKEND say.
func WithHome(dir string) Option { return func(s *settings) { s.backend, s.home = Local, dir } }

// WithImage sets the containers' image. The default is ZKLOCKTEST_IMAGE, or else
// [DefaultImage].
func WithImage(image string) Option { return func(s *settings) { s.image = image } }

// WithTickTime sets the servers' tickTime; the default is 500 ms. They grant
// session timeouts from twice that up to two minutes.
func WithTickTime(tick time.Duration) Option { return func(s *settings) { s.tick = tick } }

// WithConfig sets one line of the servers' zoo.cfg.
func WithConfig(key, value string) Option { return func(s *settings) { s.config[key] = value } }

// WithJVMFlags replaces the default flags, which favour a quick start over speed.
func WithJVMFlags(flags ...string) Option { return func(s *settings) { s.jvmFlags = flags } }

// WithTLS gives each server a TLS port as well: see [Ensemble.TLS].
func WithTLS() Option {
	return func(s *settings) { s.tls, s.config["ssl.clientAuth"] = true, "none" }
}

// WithMutualTLS is [WithTLS] with servers that demand a client certificate.
func WithMutualTLS() Option {
	return func(s *settings) { s.tls, s.config["ssl.clientAuth"] = true, "need" }
}

// WithWornCounter starts the servers with these persistent directories, each
// five creates short of the end of its sequence counter.
func WithWornCounter(dirs ...string) Option {
	return func(s *settings) { s.worn = append(s.worn, dirs...) }
}
