package main

import (
	"errors"
	"io"
	"log"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock/internal/znode"
)

const anyVersion = -1

// tree reads and damages the lock directories from outside, in a session of its own.
type tree struct{ conn *zk.Conn }

// openTree connects in the background. Until it has, and during any outage, the tree's methods fail.
func openTree(servers string) (tree, error) {
	conn, _, err := zk.Connect(strings.Split(servers, ","), sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	return tree{conn}, err
}

func (t tree) close() { t.conn.Close() }

func (t tree) sync() error {
	_, err := t.conn.Sync("/")
	return err
}

// list returns dir and everything under it.
func (t tree) list(dir string) (ephemerals, directories []string, err error) {
	if err := t.sync(); err != nil {
		return nil, nil, err
	}
	for pending := []string{dir}; len(pending) > 0; pending = pending[1:] {
		path := pending[0]
		children, stat, err := t.conn.Children(path)
		switch {
		case errors.Is(err, zk.ErrNoNode):
		case err != nil:
			return nil, nil, err
		case stat.EphemeralOwner != 0:
			ephemerals = append(ephemerals, path)
		default:
			directories = append(directories, path)
			for _, child := range children {
				pending = append(pending, path+"/"+child)
			}
		}
	}
	return ephemerals, directories, nil
}

// deleteWaiter deletes the second node in dir's queue, and reports whether it did. The same transaction checks that the
// first still blocks it, so the victim cannot have become a holder.
func (t tree) deleteWaiter(dir string) bool {
	children, _, err := t.conn.Children(dir)
	line, _ := znode.Contenders(children) // no counter wears out in a run
	if err != nil || len(line) < 2 || !znode.Conflict(line[0].Mode, line[1].Mode) {
		return false
	}
	_, err = t.conn.Multi(
		&zk.CheckVersionRequest{Path: dir + "/" + line[0].Name, Version: anyVersion},
		&zk.DeleteRequest{Path: dir + "/" + line[1].Name, Version: anyVersion})
	return err == nil
}

// removeIfEmpty reports whether it removed dir.
func (t tree) removeIfEmpty(dir string) bool {
	exists, stat, err := t.conn.Exists(dir)
	return err == nil && exists && stat.NumChildren == 0 && t.conn.Delete(dir, anyVersion) == nil
}
