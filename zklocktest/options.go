package zklocktest

import (
	"cmp"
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
	servers  int
	backend  Backend
	image    string
	tick     time.Duration
	config   map[string]string
	jvmFlags []string
	tls      bool
	worn     []string
}

func newSettings(opts []Option) settings {
	s := settings{
		servers: 1,
		backend: Backend(os.Getenv("ZKLOCKTEST_BACKEND")),
		image:   cmp.Or(os.Getenv("ZKLOCKTEST_IMAGE"), DefaultImage),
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

// WithServers sets the number of servers; the default is 1.
func WithServers(n int) Option { return func(s *settings) { s.servers = n } }

// WithBackend chooses the backend. The default is ZKLOCKTEST_BACKEND, or else
// [Containers] if Docker is running and can get the image, or else [Local].
func WithBackend(backend Backend) Option { return func(s *settings) { s.backend = backend } }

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
