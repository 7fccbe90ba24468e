package leader

// These are the recipes of docs/leaders.md, to the letter.

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

type forwarder struct{ leader atomic.Pointer[url.URL] }

func (f *forwarder) follow(ctx context.Context, client *zklock.Client, path string) error {
	for candidates, err := range client.Watch(ctx, path) {
		if err != nil {
			return err
		}
		var leader *url.URL
		if len(candidates) > 0 && candidates[0].Owner != "" {
			leader = &url.URL{Scheme: "http", Host: candidates[0].Owner}
		}
		f.leader.Store(leader)
	}
	return nil
}

func (f *forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	leader := f.leader.Load()
	if leader == nil {
		http.Error(w, "no leader", http.StatusServiceUnavailable)
		return
	}
	httputil.NewSingleHostReverseProxy(leader).ServeHTTP(w, r)
}

type consumer func(ctx context.Context, partition int, token int64) error

func consumeShare(ctx context.Context, client *zklock.Client, dir, me string, partitions int, consume consumer) error {
	member := client.RWMutex(dir+"/workers", zklock.WithOwner(me)).RLocker()
	return zklock.Lead(ctx, member, func(ctx context.Context, _ int64) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			stop := make([]context.CancelFunc, partitions)
			for workers, err := range client.Watch(ctx, dir+"/workers") {
				if err != nil {
					return err
				}
				rank := slices.IndexFunc(workers, func(w zklock.Contender) bool { return w.Owner == me })
				for p := range partitions {
					switch mine := rank >= 0 && p%len(workers) == rank; {
					case mine && stop[p] == nil:
						var turn context.Context
						turn, stop[p] = context.WithCancel(ctx)
						group.Go(func() error { return consumePartition(turn, client, dir, p, consume) })
					case !mine && stop[p] != nil:
						stop[p]()
						stop[p] = nil
					}
				}
			}
			return nil
		})
		return group.Wait()
	})
}

func consumePartition(ctx context.Context, client *zklock.Client, dir string, p int, consume consumer) error {
	lock := client.Mutex(zklock.Path(dir, "partitions", strconv.Itoa(p)))
	err := zklock.Lead(ctx, lock, func(ctx context.Context, token int64) error { return consume(ctx, p, token) })
	if ctx.Err() != nil {
		return nil // The partition has gone to another worker.
	}
	return err
}

var errStale = errors.New("a later holder has written")

// writeFenced stores the token, in 8 bytes, and then value in a node that exists.
func writeFenced(conn *zk.Conn, node string, token int64, value []byte) error {
	for {
		old, stat, err := conn.Get(node)
		if err != nil {
			return err
		}
		if len(old) >= 8 && int64(binary.BigEndian.Uint64(old)) > token {
			return errStale
		}
		data := append(binary.BigEndian.AppendUint64(nil, uint64(token)), value...)
		if _, err := conn.Set(node, data, stat.Version); !errors.Is(err, zk.ErrBadVersion) {
			return err
		}
	}
}
