package memzk

import (
	"encoding/binary"
	"fmt"
	"io"
)

// maxFrameBytes is the default of jute.maxbuffer. A larger request ends its connection.
const maxFrameBytes = 1<<20 - 1

type opcode int32

const (
	opError           opcode = -1
	opClose           opcode = -11
	opCreate          opcode = 1
	opDelete          opcode = 2
	opExists          opcode = 3
	opGetData         opcode = 4
	opSetData         opcode = 5
	opSync            opcode = 9
	opPing            opcode = 11
	opGetChildren2    opcode = 12
	opCheck           opcode = 13
	opMulti           opcode = 14
	opCreate2         opcode = 15
	opCreateContainer opcode = 19
	opSetAuth         opcode = 100
	opSetWatches      opcode = 101
)

// A status is the error field of a reply.
type status int32

const (
	statusOK                   status = 0
	statusRuntimeInconsistency status = -2
	statusUnimplemented        status = -6
	statusBadArguments         status = -8
	statusNoNode               status = -101
	statusBadVersion           status = -103
	statusEphemeralParent      status = -108
	statusNodeExists           status = -110
	statusNotEmpty             status = -111
)

// ReadFrame reads one message, without the length that precedes it.
func ReadFrame(r io.Reader) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxFrameBytes {
		return nil, fmt.Errorf("memzk: a message of %d bytes is over the limit of %d", size, maxFrameBytes)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// AppendFrame appends a message to dst, preceded by its length.
func AppendFrame(dst, frame []byte) []byte { return record(dst).bytes(frame) }

// A record is a message being written in ZooKeeper's serialisation, jute.
type record []byte

func (r record) int32(v int32) record  { return binary.BigEndian.AppendUint32(r, uint32(v)) }
func (r record) int64(v int64) record  { return binary.BigEndian.AppendUint64(r, uint64(v)) }
func (r record) bytes(v []byte) record { return append(r.int32(int32(len(v))), v...) }
func (r record) text(v string) record  { return append(r.int32(int32(len(v))), v...) }

func (r record) bool(v bool) record {
	if v {
		return append(r, 1)
	}
	return append(r, 0)
}

func (r record) texts(list []string) record {
	r = r.int32(int32(len(list)))
	for _, v := range list {
		r = r.text(v)
	}
	return r
}

func (r record) stat(n *node) record {
	children := int32(len(n.children))
	// Clients see creations and deletions counted together, although only creations are stored.
	childVersion := 2*n.created - children
	const aclVersion = 0
	return r.int64(n.czxid).int64(n.mzxid).int64(n.ctime).int64(n.mtime).
		int32(n.version).int32(childVersion).int32(aclVersion).
		int64(n.owner).int32(int32(len(n.data))).int32(children).int64(n.pzxid)
}

func (r record) multiHeader(op opcode, done bool, s status) record {
	return r.int32(int32(op)).bool(done).int32(int32(s))
}

func replyHeader(xid int32, zxid int64, s status) record {
	return make(record, 0, 128).int32(xid).int64(zxid).int32(int32(s))
}

// A decoder reads a message. Past the end it returns zero values and sets truncated.
type decoder struct {
	rest      []byte
	truncated bool
}

func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.rest, d.truncated = nil, true
		return make([]byte, 8)
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) bool() bool    { return d.take(1)[0] != 0 }
func (d *decoder) int32() int32  { return int32(binary.BigEndian.Uint32(d.take(4))) }
func (d *decoder) int64() int64  { return int64(binary.BigEndian.Uint64(d.take(8))) }
func (d *decoder) bytes() []byte { return d.take(max(0, int(d.int32()))) }
func (d *decoder) text() string  { return string(d.bytes()) }

func (d *decoder) texts() []string {
	var list []string
	for n := d.int32(); n > 0 && !d.truncated; n-- {
		list = append(list, d.text())
	}
	return list
}

// change reads the body of a write. It reports false if op is not one.
func (d *decoder) change(op opcode) (change, bool) {
	c := change{op: op}
	switch op {
	case opCreate, opCreateContainer:
		c.path, c.data = d.text(), d.bytes()
		for n := d.int32(); n > 0 && !d.truncated; n-- {
			_, _, _ = d.int32(), d.text(), d.text() // an ACL entry
		}
		c.flags = d.int32()
	case opSetData:
		c.path, c.data, c.version = d.text(), d.bytes(), d.int32()
	case opDelete, opCheck:
		c.path, c.version = d.text(), d.int32()
	default:
		return c, false
	}
	return c, !d.truncated
}

// multi reads the body of a multi. It reports false if that holds anything but writes.
func (d *decoder) multi() ([]change, bool) {
	var changes []change
	for {
		op, done, _ := opcode(d.int32()), d.bool(), d.int32()
		if done {
			return changes, true
		}
		c, ok := d.change(op)
		if !ok {
			return nil, false
		}
		changes = append(changes, c)
	}
}
