package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/go-zookeeper/zk"
	redisclient "github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
)

// funcLocker adapts a pair of functions.
type funcLocker struct {
	lock   func(ctx context.Context) error
	unlock func() error
}

func (l funcLocker) Lock(ctx context.Context) error { return l.lock(ctx) }
func (l funcLocker) Unlock() error                  { return l.unlock() }

// sharing returns a client whose workers all use maker.
func sharing(maker lockMaker, closeClient func()) goClient {
	return goClient{newWorker: func() (lockMaker, error) { return maker, nil }, close: closeClient}
}

// nesting takes a claim's paths one after another, as users of a library with nothing like All do.
func nesting(one func(path string) locker) lockMaker {
	return func(c claim) locker {
		if len(c.paths) == 1 {
			return one(c.paths[0])
		}
		var locks nest
		for _, path := range c.paths {
			locks = append(locks, one(path))
		}
		return locks
	}
}

type nest []locker

func (n nest) Lock(ctx context.Context) error {
	for i, lock := range n {
		if err := lock.Lock(ctx); err != nil {
			return errors.Join(err, n[:i].Unlock())
		}
	}
	return nil
}

func (n nest) Unlock() (err error) {
	for _, lock := range slices.Backward(n) {
		err = errors.Join(err, lock.Unlock())
	}
	return err
}

func dialZkLock(ctx context.Context, servers, _ string, _ workload) (goClient, error) {
	conn, err := connectZooKeeper(ctx, servers)
	if err != nil {
		return goClient{}, err
	}
	return sharing(nesting(func(path string) locker {
		lock := zk.NewLock(conn, path, openACL)
		return funcLocker{func(context.Context) error { return lock.Lock() }, lock.Unlock}
	}), conn.Close), nil
}

// dialBare is the floor of any lock on ZooKeeper that writes for each acquisition. It excludes nobody.
func dialBare(ctx context.Context, servers, _ string, _ workload) (goClient, error) {
	conn, err := connectZooKeeper(ctx, servers)
	if err != nil {
		return goClient{}, err
	}
	return sharing(func(c claim) locker {
		prefix, node := c.paths[0]+"-", ""
		return funcLocker{
			func(context.Context) (err error) {
				node, err = conn.Create(prefix, nil, zk.FlagEphemeral|zk.FlagSequence, openACL)
				return err
			},
			func() error { return conn.Delete(node, -1) },
		}
	}, conn.Close), nil
}

// dialSyncMutex is the floor of any lock. All its clients share one mutex, whatever the path.
func dialSyncMutex() dialFunc {
	var mu sync.Mutex
	lock := funcLocker{
		func(context.Context) error { mu.Lock(); return nil },
		func() error { mu.Unlock(); return nil },
	}
	return func(context.Context, string, string, workload) (goClient, error) {
		return sharing(func(claim) locker { return lock }, nil), nil
	}
}

func connectEtcd(servers string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: strings.Split(servers, ","), Logger: zap.NewNop()})
}

// dialEtcd gives every worker a session: etcd's Mutex does not exclude the goroutines that share one.
func dialEtcd(ctx context.Context, servers, _ string, w workload) (goClient, error) {
	client, err := connectEtcd(servers)
	if err != nil {
		return goClient{}, err
	}
	var (
		mu     sync.Mutex
		leases []clientv3.LeaseID
	)
	newWorker := func() (lockMaker, error) {
		// Granted here, with the default lifetime, because NewSession would wait without a limit.
		lease, err := client.Grant(ctx, 60)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		leases = append(leases, lease.ID)
		mu.Unlock()
		session, err := concurrency.NewSession(client, concurrency.WithLease(lease.ID))
		if w.Kind == kindElection {
			return func(c claim) locker { return etcdElection(session, c.paths[0]) }, err
		}
		return nesting(func(path string) locker { return etcdMutex(session, path) }), err
	}
	return goClient{newWorker: newWorker, close: func() {
		// Left to expire, the leases would cost the server writes during later samples.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		mu.Lock()
		defer mu.Unlock()
		_ = inParallel(len(leases), func(i int) error {
			_, err := client.Revoke(ctx, leases[i])
			return err
		})
		_ = client.Close()
	}}, nil
}

func etcdElection(session *concurrency.Session, path string) locker {
	election := concurrency.NewElection(session, path)
	return funcLocker{
		func(ctx context.Context) error { return election.Campaign(ctx, "candidate") },
		func() error { return election.Resign(session.Client().Ctx()) },
	}
}

func etcdMutex(session *concurrency.Session, path string) locker {
	client, mutex := session.Client(), concurrency.NewMutex(session, path)
	lock := func(ctx context.Context) error {
		err := mutex.Lock(ctx)
		if err != nil && strings.HasPrefix(mutex.Key(), path) {
			// A deadline that passes during its first request leaves the key, which would block all the others.
			_, _ = client.Delete(client.Ctx(), mutex.Key())
		}
		return err
	}
	return funcLocker{lock, func() error { return mutex.Unlock(client.Ctx()) }}
}

// dialRedsync connects a client to every one of the independent instances.
func dialRedsync(ctx context.Context, instances, _ string, _ workload) (goClient, error) {
	var (
		conns []*redisclient.Client
		pools []redis.Pool
		err   error
	)
	for instance := range strings.SplitSeq(instances, ",") {
		conn := redisclient.NewClient(&redisclient.Options{Addr: instance})
		conns, pools = append(conns, conn), append(pools, goredis.NewPool(conn))
		err = errors.Join(err, conn.Ping(ctx).Err())
	}
	locks := redsync.New(pools...)
	return sharing(
		func(c claim) locker { return redsyncLocker{locks.NewMutex(c.paths[0])} },
		func() {
			for _, conn := range conns {
				_ = conn.Close()
			}
		}), err
}

type redsyncLocker struct{ mutex *redsync.Mutex }

// Lock tries again when redsync has used up its attempts, since the other contenders wait as long as ctx lets them.
func (l redsyncLocker) Lock(ctx context.Context) error {
	for {
		err := l.mutex.LockContext(ctx)
		_, taken := errors.AsType[*redsync.ErrTaken](err)
		if ctx.Err() != nil || !taken && !errors.Is(err, redsync.ErrFailed) {
			return err
		}
	}
}

// Unlock succeeds if a quorum released the lock, although a rival may have had one of the other instances.
func (l redsyncLocker) Unlock() error {
	if released, err := l.mutex.Unlock(); !released {
		return errors.Join(errors.New("redsync did not release the lock"), err)
	}
	return nil
}
