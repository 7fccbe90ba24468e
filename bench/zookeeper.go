package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

var openACL = zk.WorldACL(zk.PermAll)

// connectZooKeeper returns once it has a session, with the timeout that zklock asks for by default.
func connectZooKeeper(ctx context.Context, servers string) (*zk.Conn, error) {
	conn, events, err := zk.Connect(strings.Split(servers, ","), 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	for conn.State() != zk.StateHasSession {
		select {
		case <-events:
		case <-ctx.Done():
			conn.Close()
			return nil, fmt.Errorf("connect to %s: %w", servers, context.Cause(ctx))
		}
	}
	return conn, nil
}

// zookeeper is a running ensemble, with a connection for keeping it tidy.
type zookeeper struct {
	service
	addresses []string // without delays; the leader is last
	version   string
	admin     *zk.Conn // to the leader, so that it reads no stale listing
}

var zookeeperVersion = regexp.MustCompile(`version: ([\d.]+)`)

func attachZooKeeper(ctx context.Context, addresses []string) (*zookeeper, error) {
	z := new(zookeeper)
	z.addresses, z.countRequests = slices.Clone(addresses), z.countActive
	last := len(addresses) - 1
	for i, address := range addresses {
		status, err := command(ctx, address, "srvr")
		if err != nil {
			return nil, err
		}
		if strings.Contains(status, "Mode: leader") {
			z.addresses[i], z.addresses[last] = z.addresses[last], z.addresses[i]
		}
		if match := zookeeperVersion.FindStringSubmatch(status); match != nil {
			z.version = match[1]
		}
	}
	z.targets = z.addresses
	var err error
	z.admin, err = connectZooKeeper(ctx, z.addresses[last])
	return z, err
}

// command sends a four-letter word to a server and returns the answer.
func command(ctx context.Context, address, word string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

var connectionStats = regexp.MustCompile(`recved=(\d+),sent=\d+,sid=(\w+)`)

// received returns the number of requests that each connected session has sent.
func (z *zookeeper) received(ctx context.Context) (map[string]int64, error) {
	bySession := map[string]int64{}
	for _, address := range z.addresses {
		answer, err := command(ctx, address, "cons")
		if err != nil {
			return nil, err
		}
		for _, match := range connectionStats.FindAllStringSubmatch(answer, -1) {
			if bySession[match[2]], err = strconv.ParseInt(match[1], 10, 64); err != nil {
				return nil, err
			}
		}
	}
	if len(bySession) == 0 {
		return nil, errors.New("ZooKeeper lists no session: is the command cons allowed?")
	}
	return bySession, nil
}

// countActive leaves out the sessions that sent less than one acquisition takes: those are the other
// contenders' clients, pinging.
func (z *zookeeper) countActive(ctx context.Context) (func() (int64, error), error) {
	const createListDelete = 3
	before, err := z.received(ctx)
	return func() (total int64, err error) {
		after, err := z.received(ctx)
		for session, count := range after {
			if sent := count - before[session]; sent >= createListDelete {
				total += sent
			}
		}
		return total, err
	}, err
}

func (z *zookeeper) makeDir(dir string) error {
	_, err := z.admin.Create(dir, nil, 0, openACL)
	return err
}

func (z *zookeeper) makeKeys(dir string, keys int) error {
	creates := make([]any, keys)
	for key := range creates {
		creates[key] = &zk.CreateRequest{Path: keyPath(dir, key), Acl: openACL}
	}
	_, err := z.admin.Multi(creates...)
	return err
}

func (z *zookeeper) countChildren(dir string) (int, error) {
	_, stat, err := z.admin.Exists(dir)
	if err != nil {
		return 0, err
	}
	return int(stat.NumChildren), nil
}

// sweepLimit is how long zklock gets to remove its idle directories.
const sweepLimit = 10 * time.Second

// awaitEmpty waits for zklock to remove the directories under dir, and fails if some stay.
func (z *zookeeper) awaitEmpty(ctx context.Context, dir string) error {
	for deadline := time.Now().Add(sweepLimit); ; {
		left, err := z.countChildren(dir)
		if err != nil || left == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%d directories are left %v after their last use", left, sweepLimit)
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// empty removes everything under dir.
func (z *zookeeper) empty(dir string) error {
	names, _, err := z.admin.Children(dir)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, 500) {
		deletes := make([]any, len(batch))
		for i, name := range batch {
			deletes[i] = &zk.DeleteRequest{Path: dir + "/" + name, Version: -1}
		}
		if _, err := z.admin.Multi(deletes...); err == nil {
			continue
		}
		if err := inParallel(len(batch), func(i int) error { return z.remove(dir + "/" + batch[i]) }); err != nil {
			return err
		}
	}
	return nil
}

func (z *zookeeper) remove(dir string) error {
	err := z.empty(dir)
	if err == nil {
		err = z.admin.Delete(dir, -1)
	}
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
