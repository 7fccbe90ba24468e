package zklocktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock/internal/wire"
)

const (
	superUser, superPassword = "super", "zklocktest"
	superCredentials         = superUser + ":" + superPassword
	adminTimeout             = 10 * time.Second
)

func superDigest() string { return zk.DigestACL(zk.PermAll, superUser, superPassword)[0].ID }

// admin is a superuser's connection to the leader, opened on demand.
type admin struct {
	mu     sync.RWMutex
	conn   *zk.Conn
	events <-chan zk.Event
}

func (a *admin) disconnect() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil {
		a.conn.Close()
		for range a.events { // closed once the client's goroutines are gone
		}
		a.conn = nil
	}
}

func (e *Ensemble) connectAdmin() error {
	a := &e.admin
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil {
		return nil
	}
	leader, err := e.Leader()
	if err != nil {
		return err
	}
	if a.conn, a.events, err = zk.Connect([]string{e.Addr(leader)}, adminTimeout, zk.WithLogger(log.New(io.Discard, "", 0))); err != nil {
		return err
	}
	return a.conn.AddAuth("digest", []byte(superCredentials))
}

// asAdmin runs request, again if the connection fails it.
func (e *Ensemble) asAdmin(request func(*zk.Conn) error) (result error) {
	a := &e.admin
	err := retry(context.Background(), func() error {
		err := e.connectAdmin()
		if err == nil {
			a.mu.RLock()
			if result = zk.ErrConnectionClosed; a.conn != nil {
				result = request(a.conn)
			}
			a.mu.RUnlock()
			if !slices.Contains([]error{zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrSessionExpired}, result) {
				return nil
			}
			err = result
		}
		a.disconnect()
		return err
	})
	return errors.Join(err, result)
}

// Children returns a directory's children in the order of their names, and none
// if it does not exist. Like the other methods that touch nodes, it asks the
// leader, as a superuser whom no ACL stops.
func (e *Ensemble) Children(dir string) (names []string, err error) {
	err = e.asAdmin(func(conn *zk.Conn) (err error) {
		if names, _, err = conn.Children(dir); errors.Is(err, zk.ErrNoNode) {
			return nil
		}
		return err
	})
	slices.Sort(names)
	return names, err
}

// Exists reports whether a node exists.
func (e *Ensemble) Exists(node string) (exists bool, err error) {
	err = e.asAdmin(func(conn *zk.Conn) (err error) {
		exists, _, err = conn.Exists(node)
		return err
	})
	return exists, err
}

// Get returns a node's data.
func (e *Ensemble) Get(node string) (data []byte, err error) {
	err = e.asAdmin(func(conn *zk.Conn) (err error) {
		data, _, err = conn.Get(node)
		return err
	})
	return data, err
}

// Create creates a persistent node that is open to all, and its missing ancestors.
func (e *Ensemble) Create(node string, data []byte) error {
	return e.asAdmin(func(conn *zk.Conn) error { return createAll(conn, node, data) })
}

func createAll(conn *zk.Conn, node string, data []byte) error {
	for {
		_, err := conn.Create(node, append([]byte{}, data...), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		if !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		if err := createAll(conn, path.Dir(node), nil); err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
}

// Delete removes a node that has no children. One that does not exist is no error.
func (e *Ensemble) Delete(node string) error {
	return e.asAdmin(func(conn *zk.Conn) error {
		if err := conn.Delete(node, -1); !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		return nil
	})
}

// closeSession takes a session over and closes it, until a server says that it is gone.
func (e *Ensemble) closeSession(id int64, password []byte) error {
	return retry(context.Background(), func() error {
		leader, err := e.Leader()
		if err != nil {
			return err
		}
		conn, err := dial(e.Addr(leader))
		if err != nil {
			return err
		}
		defer conn.Close()
		exchange := func(request wire.Record) ([]byte, error) {
			if _, err := conn.Write(wire.AppendFrame(nil, request)); err != nil {
				return nil, err
			}
			return wire.ReadFrame(conn, wire.MaxRequestBytes)
		}
		reply, err := exchange(wire.Record{}.Hello(wire.Hello{TimeoutMillis: int32(adminTimeout.Milliseconds()), Session: id, Password: password}))
		if err != nil {
			return err
		}
		if live, _ := decodeSession(reply); live == 0 {
			return nil
		}
		// A server that demands credentials wants them even for this.
		if _, err = exchange(wire.Record{}.Int32(1).Int32(int32(wire.OpAuth)).Int32(0).Bytes([]byte("digest")).Bytes([]byte(superCredentials))); err == nil {
			_, err = exchange(wire.Record{}.Int32(2).Int32(int32(wire.OpClose)))
		}
		return errors.Join(fmt.Errorf("zklocktest: session %#x was still alive", id), err)
	})
}
