// Package memzk is an in-memory server for the part of ZooKeeper's wire protocol that zklock uses.
//
// It behaves as one standalone server does, except that it grants any session timeout, accepts any
// credentials and enforces no ACL. It uses no socket and never waits with a mutex held, so it runs
// inside a [testing/synctest] bubble as well as outside one.
package memzk

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

// reapInterval is the default of znode.container.checkIntervalMs.
const reapInterval = time.Minute

// firstZxid gives tokens of 19 digits, far above 2^53, so that code which narrows a token or passes
// it on as a JSON number fails at its first.
const firstZxid = 5e15

// A Server is one tree of znodes and its sessions. It is safe for concurrent use.
type Server struct {
	running    context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mu       sync.Mutex // guards these fields and all that they lead to
	zxid     int64
	nodes    map[string]*node
	sessions map[int64]*session
	conns    map[*conn]struct{}
}

// New starts a server that has only the root node. The caller must Close it.
func New() *Server {
	s := &Server{
		zxid:     firstZxid,
		nodes:    map[string]*node{"/": {children: map[string]struct{}{}}},
		sessions: map[int64]*session{},
		conns:    map[*conn]struct{}{},
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.goroutines.Go(func() {
		for {
			select {
			case <-time.After(reapInterval):
				s.ReapContainers()
			case <-s.running.Done():
				return
			}
		}
	})
	return s
}

// Close cuts every connection and waits for the server's goroutines.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	for c := range s.conns {
		s.hangUp(c)
	}
	for _, open := range s.sessions {
		open.expiry.Stop()
	}
	s.mu.Unlock()
	s.goroutines.Wait()
}

// ReapContainers removes the containers that have had a child and have none now. The server does
// so by itself once a minute.
func (s *Server) ReapContainers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleteWhere(func(n *node) bool { return n.container && n.created > 0 && len(n.children) == 0 })
}

// deleteWhere removes the matching nodes, which must have no children, in one transaction.
func (s *Server) deleteWhere(match func(*node) bool) {
	var deletes []change
	for path, n := range s.nodes {
		if match(n) {
			deletes = append(deletes, change{op: wire.OpDelete, path: path, version: wire.AnyVersion})
		}
	}
	s.commit(0, deletes...)
}

// Nodes returns the path of every node but the root, sorted.
func (s *Server) Nodes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.nodes))[1:]
}

// Ephemerals returns the path of every ephemeral node, sorted.
func (s *Server) Ephemerals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var paths []string
	for path, n := range s.nodes {
		if n.owner != 0 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Watches returns the number of watches on each path that has any.
func (s *Server) Watches() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int{}
	for c := range s.conns {
		for w := range c.watches {
			counts[w.path]++
		}
	}
	return counts
}
