package main

import (
	"context"
	"time"

	"github.com/zklock/zklock"
)

// A contender is a lock implementation, or a floor to measure locks against.
type contender string

const (
	ours      contender = "zklock"
	lingering contender = "linger"
	zkLock    contender = "zk.Lock"
	curator   contender = "Curator"
	kazoo     contender = "kazoo"
	etcd      contender = "etcd"
	redSync   contender = "redsync"
	bare      contender = "bare"
	syncMutex contender = "sync.Mutex"
)

var (
	allContenders = []contender{ours, lingering, zkLock, curator, kazoo, etcd, redSync, bare, syncMutex}

	// peers are the contenders that targets are set against. Redis makes weaker promises, and is compared apart.
	peers = []contender{zkLock, curator, kazoo, etcd}
)

const lingerTime = 100 * time.Millisecond

func (c contender) isOurs() bool { return c == ours || c == lingering }

func (c contender) onZooKeeper() bool { return c != etcd && c != redSync && c != syncMutex }

// A driver runs one contender's samples on connections that it keeps from open to close.
type driver interface {
	// open connects client i to servers[i%len(servers)], so that no contender is luckier in its servers.
	open(ctx context.Context, servers []string, w workload) error
	run(ctx context.Context, p plan) (tally, error)
	// close may follow a failed open or run, or no open at all.
	close()
}

// A service is a set of running servers.
type service struct {
	addresses []string // the leader is last, so a lone client talks to a follower
	// countRequests starts counting, and returns a function that gives the count since.
	countRequests func(ctx context.Context) (func() (int64, error), error)
}

// equip returns a contender's driver and the servers that it runs on.
func (s *stage) equip(c contender) (driver, service) {
	switch c {
	case ours:
		return &goDriver{dial: dialZklock()}, s.zookeeper.service
	case lingering:
		return &goDriver{dial: dialZklock(zklock.WithLinger(lingerTime))}, s.zookeeper.service
	case zkLock:
		return &goDriver{dial: dialZkLock}, s.zookeeper.service
	case curator, kazoo:
		return s.programs[c], s.zookeeper.service
	case etcd:
		return &goDriver{dial: dialEtcd}, s.etcd
	case redSync:
		return &goDriver{dial: dialRedsync(s.redis.addresses)}, s.redis
	case bare:
		return &goDriver{dial: dialBare}, s.zookeeper.service
	case syncMutex:
		none := func(context.Context) (int64, error) { return 0, nil }
		return &goDriver{dial: dialSyncMutex()}, service{addresses: []string{""}, countRequests: differenceOf(none)}
	}
	panic("no driver for " + c)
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
