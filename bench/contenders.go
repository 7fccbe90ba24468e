package main

import (
	"context"
	"slices"
	"time"

	"github.com/zklock/zklock"
)

// A contender is a lock implementation, or a floor to measure locks against.
type contender string

const (
	ours      contender = "zklock"
	lingering contender = "linger"
	watched   contender = "watched"
	zkLock    contender = "zk.Lock"
	curator   contender = "Curator"
	kazoo     contender = "kazoo"
	etcd      contender = "etcd"
	redSync   contender = "redsync"
	bare      contender = "bare"
	syncMutex contender = "sync.Mutex"
)

var (
	allContenders = []contender{ours, lingering, watched, zkLock, curator, kazoo, etcd, redSync, bare, syncMutex}

	// peers are the contenders that ratios are taken to. Redis makes weaker promises, and is compared apart.
	peers = []contender{zkLock, curator, kazoo, etcd}

	// variants are the ways to run zklock, with what each adds to a row's title.
	variants = map[contender]string{ours: "", lingering: ", with `WithLinger`", watched: ", with 1,000 watchers"}

	// zooKeeperDials are the contenders in Go that run on ZooKeeper.
	zooKeeperDials = map[contender]dialFunc{
		ours:      dialZklock(),
		lingering: dialZklock(zklock.WithLinger(100 * time.Millisecond)),
		zkLock:    dialZkLock,
		bare:      dialBare,
	}
)

func (c contender) isOurs() bool {
	_, found := variants[c]
	return found
}

func (c contender) isPeer() bool { return slices.Contains(peers, c) }

func (c contender) onZooKeeper() bool { return c != etcd && c != redSync && c != syncMutex }

// A driver runs one contender's samples on connections that it keeps from open to close.
type driver interface {
	// open connects client i to targets[i%len(targets)]. Worker i belongs to client i%w.Clients.
	open(ctx context.Context, targets []string, dir string, w workload) error
	// run takes a sample of a closed loop.
	run(ctx context.Context, p plan) (tally, error)
	// offer takes a sample of an open loop. Only close may follow it.
	offer(ctx context.Context, s schedule) (outcome, error)
	// close may follow a failure, or no open at all.
	close()
}

// A service is a set of running servers.
type service struct {
	// targets are connect strings. In zones there is one for each zone, and it names all the servers. On loopback
	// each names one server, so that no contender is luckier; the leader is last, so a lone client talks to a follower.
	targets []string
	// countRequests starts counting, and returns a function that gives the count since.
	countRequests func(ctx context.Context) (func() (int64, error), error)
}

// equip returns a contender's driver and the servers that it runs on.
func (s *stage) equip(c contender) (driver, service) {
	switch c {
	case curator, kazoo:
		return s.programs[c], s.zookeeper.service
	case watched:
		return &watchedDriver{goDriver: goDriver{dial: dialZklock()}}, s.zookeeper.service
	case etcd:
		return &goDriver{dial: dialEtcd}, s.etcd
	case redSync:
		return &goDriver{dial: dialRedsync}, s.redis
	case syncMutex:
		none := func(context.Context) (int64, error) { return 0, nil }
		return &goDriver{dial: dialSyncMutex()}, service{targets: []string{""}, countRequests: differenceOf(none)}
	}
	return &goDriver{dial: zooKeeperDials[c]}, s.zookeeper.service
}

// differenceOf counts requests with a total that only grows.
func differenceOf(total func(context.Context) (int64, error)) func(context.Context) (func() (int64, error), error) {
	return func(ctx context.Context) (func() (int64, error), error) {
		before, err := total(ctx)
		return func() (int64, error) {
			after, err := total(ctx)
			return after - before, err
		}, err
	}
}
