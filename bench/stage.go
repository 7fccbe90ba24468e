package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	redisclient "github.com/redis/go-redis/v9"

	"github.com/zklock/zklock/zklocktest"
)

const (
	startTimeout = 2 * time.Minute
	closeTimeout = 20 * time.Second
)

// A stage is the servers that the contenders run on, in one profile.
type stage struct {
	config    config
	profile   profile
	dir       string // for the servers' data and other scratch files
	programs  map[contender]*processDriver
	zookeeper *zookeeper
	etcd      service // only if its contender was chosen
	redis     service // likewise
	versions  map[string]string

	serial int // numbers samples and directories
	stops  []func()
}

// start launches the servers that the chosen contenders need. Call stop afterwards, whatever the result.
func (s *stage) start(ctx context.Context, chosen []contender) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.startZooKeeper(ctx); err != nil {
		return fmt.Errorf("start ZooKeeper: %w", err)
	}
	if slices.Contains(chosen, etcd) {
		if err := s.startEtcd(ctx); err != nil {
			return fmt.Errorf("start etcd (Debian's etcd-server): %w", err)
		}
	}
	if slices.Contains(chosen, redSync) {
		if err := s.startRedis(ctx); err != nil {
			return fmt.Errorf("start Redis (Debian's redis-server): %w", err)
		}
	}
	return nil
}

func (s *stage) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

func (s *stage) startZooKeeper(ctx context.Context) error {
	opts := []zklocktest.Option{
		zklocktest.WithServers(s.profile.servers()), zklocktest.WithBackend(zklocktest.Local), zklocktest.WithTickTime(2 * time.Second),
		// These replace the flags for a quick start. The server must not remove empty containers: it would
		// do so during another contender's sample, and would hide any that zklock leaves.
		zklocktest.WithJVMFlags("-Xms1g", "-Xmx1g", "-Dznode.container.checkIntervalMs=2000000000"),
	}
	switch s.profile {
	case threeZones:
		opts = append(opts, zklocktest.WithZoneDelay(zoneRoundTrip))
	case threeServers:
		// By default the servers talk through relays in this process, which are there for faults and would slow them.
		addresses, err := freeAddresses(ctx, 2*s.profile.servers())
		if err != nil {
			return err
		}
		for i := range s.profile.servers() {
			_, electionPort, _ := strings.Cut(addresses[s.profile.servers()+i], ":")
			opts = append(opts, zklocktest.WithConfig(fmt.Sprint("server.", i+1), addresses[i]+":"+electionPort))
		}
	}
	ensemble, err := zklocktest.Launch(ctx, opts...)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, func() { _ = ensemble.Close() })
	if s.zookeeper, err = attachZooKeeper(ctx, strings.Split(ensemble.Servers(), ",")); err != nil {
		return err
	}
	s.stops = append(s.stops, s.zookeeper.admin.Close)
	s.versions["ZooKeeper"] = s.zookeeper.version
	if s.profile == threeZones {
		s.zookeeper.targets, err = s.fromEachZone(strings.Split(ensemble.Servers(), ","))
	}
	return err
}

// spawn starts a server in a directory of its own. The result adds the server's output to an error.
func (s *stage) spawn(ctx context.Context, name string, args ...string) (explain func(error) error, err error) {
	cmd := child(context.WithoutCancel(ctx), name, args...)
	if cmd.Dir, err = os.MkdirTemp(s.dir, name); err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(cmd.Dir, "output"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s.stops = append(s.stops, func() { kill(cmd) })
	return func(err error) error {
		text, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w; %s said:\n%s", err, name, text)
	}, nil
}

// freeAddresses returns n different loopback addresses that nothing listens on.
func freeAddresses(ctx context.Context, n int) ([]string, error) {
	addresses := make([]string, n)
	for i := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}

// retry calls f until it succeeds or ctx ends.
func retry(ctx context.Context, f func() error) error {
	for {
		err := f()
		if err == nil {
			return nil
		}
		if ended := pause(ctx, 50*time.Millisecond); ended != nil {
			return errors.Join(ended, err)
		}
	}
}

func (s *stage) startEtcd(ctx context.Context) error {
	addresses, err := freeAddresses(ctx, 2*s.profile.servers())
	if err != nil {
		return err
	}
	clients, peerAddresses := addresses[:s.profile.servers()], addresses[s.profile.servers():]
	advertised := slices.Clone(peerAddresses)
	var members []string
	for i := range advertised {
		if s.profile == threeZones { // Whoever calls a member there is in another zone.
			if advertised[i], err = s.inOtherZone(peerAddresses[i]); err != nil {
				return err
			}
		}
		members = append(members, fmt.Sprintf("m%d=http://%s", i, advertised[i]))
	}
	explain := make([]func(error) error, s.profile.servers())
	for i := range s.profile.servers() {
		client, peer := "http://"+clients[i], "http://"+peerAddresses[i]
		explain[i], err = s.spawn(ctx, "etcd", "--name", fmt.Sprintf("m%d", i), "--initial-cluster", strings.Join(members, ","),
			"--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", "http://"+advertised[i])
		if err != nil {
			return err
		}
	}

	s.etcd = service{targets: slices.Clone(clients), countRequests: differenceOf(func(ctx context.Context) (int64, error) {
		return sumOver(clients, etcdMessages, func(address string) (string, error) { return httpGet(ctx, "http://"+address+"/metrics") })
	})}
	admin, err := connectEtcd(clients[0])
	if err != nil {
		return err
	}
	defer func() { _ = admin.Close() }()
	for i, address := range clients {
		err := retry(ctx, func() error {
			status, err := admin.Status(ctx, address)
			if err != nil {
				return err
			}
			if status.Leader == 0 {
				return errors.New("no leader")
			}
			if last := s.profile.servers() - 1; status.Leader == status.Header.MemberId {
				s.etcd.targets[i], s.etcd.targets[last] = s.etcd.targets[last], s.etcd.targets[i]
			}
			s.versions["etcd"] = status.Version
			return nil
		})
		if err != nil {
			return explain[i](err)
		}
	}
	if s.profile == threeZones {
		s.etcd.targets, err = s.fromEachZone(clients)
	}
	return err
}

func (s *stage) startRedis(ctx context.Context) error {
	addresses, err := freeAddresses(ctx, s.profile.servers())
	if err != nil {
		return err
	}
	admins := map[string]*redisclient.Client{}
	for _, address := range addresses {
		host, port, _ := strings.Cut(address, ":")
		explain, err := s.spawn(ctx, "redis-server", "--bind", host, "--port", port, "--save", "", "--appendonly", "yes", "--appendfsync", "always")
		if err != nil {
			return err
		}
		admin := redisclient.NewClient(&redisclient.Options{Addr: address})
		admins[address] = admin
		s.stops = append(s.stops, func() { _ = admin.Close() })
		err = retry(ctx, func() error {
			info := admin.InfoMap(ctx, "server")
			s.versions["Redis"] = info.Item("Server", "redis_version")
			return info.Err()
		})
		if err != nil {
			return explain(err)
		}
	}
	s.redis = service{targets: []string{strings.Join(addresses, ",")}, countRequests: differenceOf(func(ctx context.Context) (int64, error) {
		return sumOver(addresses, redsyncCommands, func(address string) (string, error) { return admins[address].Info(ctx, "commandstats").Result() })
	})}
	if s.profile == threeZones {
		s.redis.targets, err = s.fromEachZone(addresses)
	}
	return err
}

var (
	etcdMessages = regexp.MustCompile(`(?m)^grpc_server_msg_received_total\{.*\} (\S+)$`)
	// Redis's own total would include the commands that redsync's script runs on the server.
	redsyncCommands = regexp.MustCompile(`cmdstat_(?:set|setnx|eval|evalsha):calls=(\d+)`)
)

// sumOver adds up the numbers that counter captures in every server's statistics.
func sumOver(addresses []string, counter *regexp.Regexp, statistics func(address string) (string, error)) (int64, error) {
	var sum float64
	for _, address := range addresses {
		text, err := statistics(address)
		if err != nil {
			return 0, err
		}
		for _, match := range counter.FindAllStringSubmatch(text, -1) {
			n, err := strconv.ParseFloat(match[1], 64)
			if err != nil {
				return 0, err
			}
			sum += n
		}
	}
	return int64(sum), nil
}

func httpGet(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", url, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
