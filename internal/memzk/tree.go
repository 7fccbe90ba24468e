package memzk

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zklock/zklock/internal/jute"
)

const (
	flagEphemeral  = 1
	flagSequential = 2
	flagContainer  = 4

	anyVersion = -1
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
	op      opcode
	path    string
	data    []byte
	flags   int32
	version int32
}

// A result is what a successful change answers.
type result struct {
	op   opcode
	body jute.Record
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
func (s *Server) commit(session int64, changes ...change) ([]result, status) {
	s.zxid++
	tx := transaction{nodes: s.nodes, session: session, zxid: s.zxid, time: time.Now().UnixMilli()}
	results := make([]result, 0, len(changes))
	for _, c := range changes {
		r, failure := tx.apply(c)
		if failure != statusOK {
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
	return results, statusOK
}

func (tx *transaction) apply(c change) (result, status) {
	if c.op == opCreate || c.op == opCreateContainer {
		return tx.create(c)
	}
	n := tx.nodes[c.path]
	switch {
	case !validPath(c.path), c.op == opDelete && c.path == "/":
		return result{}, statusBadArguments
	case n == nil:
		return result{}, statusNoNode
	case c.version != anyVersion && c.version != n.version:
		return result{}, statusBadVersion
	case c.op == opDelete && len(n.children) > 0:
		return result{}, statusNotEmpty
	case c.op == opDelete:
		tx.setChild(c.path, nil, eventDeleted)
	case c.op == opSetData:
		tx.save(n)
		n.data, n.mzxid, n.mtime = c.data, tx.zxid, tx.time
		n.version++
		tx.events = append(tx.events, event{eventDataChanged, c.path})
		return result{opSetData, appendStat(jute.Record{}, n)}, statusOK
	}
	return result{op: c.op}, statusOK
}

func (tx *transaction) create(c change) (result, status) {
	name := c.path
	parent := tx.nodes[path.Dir(name)]
	if parent != nil && c.flags&flagSequential != 0 {
		name += fmt.Sprintf("%010d", parent.created)
	}
	switch {
	case c.flags < 0 || c.flags > flagContainer:
		return result{}, statusBadArguments
	case parent == nil:
		return result{}, statusNoNode
	case !validPath(name):
		return result{}, statusBadArguments
	case tx.nodes[name] != nil:
		return result{}, statusNodeExists
	case parent.owner != 0:
		return result{}, statusEphemeralParent
	}
	n := &node{
		data: c.data, children: map[string]struct{}{}, container: c.flags == flagContainer,
		czxid: tx.zxid, mzxid: tx.zxid, pzxid: tx.zxid, ctime: tx.time, mtime: tx.time,
	}
	if c.flags&flagEphemeral != 0 {
		n.owner = tx.session
	}
	tx.setChild(name, n, eventCreated)
	parent.created++
	if n.container {
		return result{opCreate2, appendStat(jute.Record{}.Text(name), n)}, statusOK
	}
	return result{opCreate, jute.Record{}.Text(name)}, statusOK
}

// setChild puts n at name, or removes what is there if n is nil.
func (tx *transaction) setChild(name string, n *node, kind eventKind) {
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
	tx.events = append(tx.events, event{kind, name}, event{eventChildrenChanged, dir})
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
