package memzk

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

type node struct {
	data                []byte
	children            map[string]struct{}
	czxid, mzxid, pzxid int64
	ctime, mtime        int64 // milliseconds since the epoch
	version             int32
	created             int32 // children ever created, which is the next sequence number
	owner               int64 // the session, if the node is ephemeral
	container           bool
}

// A change is one write: a create, delete, setData or check.
type change struct {
	op      wire.Opcode
	path    string
	data    []byte
	flags   int32
	version int32
}

// A result is what a successful change answers.
type result struct {
	op   wire.Opcode
	body wire.Record
}

// A transaction is a group of changes that share a zxid and take effect together or not at all.
type transaction struct {
	nodes   map[string]*node
	session int64
	zxid    int64
	time    int64
	undo    []func()
	events  []event
}

// commit applies the changes and fires their watches. If one fails it applies none, and returns
// that one's status after the results of those before it.
func (s *Server) commit(session int64, changes ...change) ([]result, wire.Status) {
	s.zxid++
	tx := transaction{nodes: s.nodes, session: session, zxid: s.zxid, time: time.Now().UnixMilli()}
	results := make([]result, 0, len(changes))
	for _, c := range changes {
		r, failure := tx.apply(c)
		if failure != wire.OK {
			for _, undo := range slices.Backward(tx.undo) {
				undo()
			}
			return results, failure
		}
		results = append(results, r)
	}
	for _, e := range tx.events {
		s.fire(e)
	}
	return results, wire.OK
}

func (tx *transaction) apply(c change) (result, wire.Status) {
	if c.op == wire.OpCreate || c.op == wire.OpCreateContainer {
		return tx.create(c)
	}
	n := tx.nodes[c.path]
	switch {
	case !validPath(c.path), c.op == wire.OpDelete && c.path == "/":
		return result{}, wire.BadArguments
	case n == nil:
		return result{}, wire.NoNode
	case c.version != wire.AnyVersion && c.version != n.version:
		return result{}, wire.BadVersion
	case c.op == wire.OpDelete && len(n.children) > 0:
		return result{}, wire.NotEmpty
	case c.op == wire.OpDelete:
		tx.setChild(c.path, nil, wire.Deleted)
	case c.op == wire.OpSetData:
		tx.save(n)
		n.data, n.mzxid, n.mtime = c.data, tx.zxid, tx.time
		n.version++
		tx.events = append(tx.events, event{wire.DataChanged, c.path})
		return result{wire.OpSetData, appendStat(wire.Record{}, n)}, wire.OK
	}
	return result{op: c.op}, wire.OK
}

func (tx *transaction) create(c change) (result, wire.Status) {
	name := c.path
	parent := tx.nodes[path.Dir(name)]
	if parent != nil && c.flags&wire.FlagSequential != 0 {
		name += fmt.Sprintf("%010d", parent.created)
	}
	switch {
	case c.flags < 0 || c.flags > wire.FlagContainer:
		return result{}, wire.BadArguments
	case parent == nil:
		return result{}, wire.NoNode
	case !validPath(name):
		return result{}, wire.BadArguments
	case tx.nodes[name] != nil:
		return result{}, wire.NodeExists
	case parent.owner != 0:
		return result{}, wire.NoChildrenForEphemerals
	}
	n := &node{
		data: c.data, children: map[string]struct{}{}, container: c.flags == wire.FlagContainer,
		czxid: tx.zxid, mzxid: tx.zxid, pzxid: tx.zxid, ctime: tx.time, mtime: tx.time,
	}
	if c.flags&wire.FlagEphemeral != 0 {
		n.owner = tx.session
	}
	tx.setChild(name, n, wire.Created)
	parent.created++
	if n.container {
		return result{wire.OpCreate2, appendStat(wire.Record{}.Text(name), n)}, wire.OK
	}
	return result{wire.OpCreate, wire.Record{}.Text(name)}, wire.OK
}

// setChild puts n at name, or removes what is there if n is nil.
func (tx *transaction) setChild(name string, n *node, kind wire.EventKind) {
	dir := path.Dir(name)
	parent, previous := tx.nodes[dir], tx.nodes[name]
	set := func(n *node) {
		if n == nil {
			delete(tx.nodes, name)
			delete(parent.children, path.Base(name))
		} else {
			tx.nodes[name] = n
			parent.children[path.Base(name)] = struct{}{}
		}
	}
	tx.save(parent)
	tx.undo = append(tx.undo, func() { set(previous) })
	set(n)
	parent.pzxid = tx.zxid
	tx.events = append(tx.events, event{kind, name}, event{wire.ChildrenChanged, dir})
}

// save arranges for n's fields to be restored if the transaction fails.
func (tx *transaction) save(n *node) {
	before := *n
	tx.undo = append(tx.undo, func() { *n = before })
}

// validPath is the server's rule. It is kept apart from the library's, which it is there to check.
func validPath(name string) bool {
	return path.IsAbs(name) && path.Clean(name) == name && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= 0x1f || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
	})
}
