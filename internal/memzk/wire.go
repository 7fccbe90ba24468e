package memzk

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/zklock/zklock/internal/jute"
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
	opGetChildren     opcode = 8
	opSync            opcode = 9
	opPing            opcode = 11
	opGetChildren2    opcode = 12
	opCheck           opcode = 13
	opMulti           opcode = 14
	opCreate2         opcode = 15
	opCreateContainer opcode = 19
	opMultiRead       opcode = 22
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
func AppendFrame(dst, frame []byte) []byte { return jute.Record(dst).Bytes(frame) }

func appendStat(r jute.Record, n *node) jute.Record {
	children := int32(len(n.children))
	// Clients see creations and deletions counted together, although only creations are stored.
	childVersion := 2*n.created - children
	const aclVersion = 0
	return r.Int64(n.czxid).Int64(n.mzxid).Int64(n.ctime).Int64(n.mtime).
		Int32(n.version).Int32(childVersion).Int32(aclVersion).
		Int64(n.owner).Int32(int32(len(n.data))).Int32(children).Int64(n.pzxid)
}

func replyHeader(xid int32, zxid int64, s status) jute.Record {
	return make(jute.Record, 0, 128).Int32(xid).Int64(zxid).Int32(int32(s))
}

// decodeChange reads the body of a write. It reports false if op is not one.
func decodeChange(d *jute.Decoder, op opcode) (change, bool) {
	c := change{op: op}
	switch op {
	case opCreate, opCreateContainer:
		c.path, c.data = d.Text(), d.Bytes()
		for n := d.Int32(); n > 0 && !d.Truncated; n-- {
			_, _, _ = d.Int32(), d.Text(), d.Text() // an ACL entry
		}
		c.flags = d.Int32()
	case opSetData:
		c.path, c.data, c.version = d.Text(), d.Bytes(), d.Int32()
	case opDelete, opCheck:
		c.path, c.version = d.Text(), d.Int32()
	default:
		return c, false
	}
	return c, !d.Truncated
}

// decodeMulti reads the body of a multi. It reports false if that holds anything but writes.
func decodeMulti(d *jute.Decoder) ([]change, bool) {
	var changes []change
	for {
		op, more := d.MultiHeader()
		if !more {
			return changes, true
		}
		c, ok := decodeChange(d, opcode(op))
		if !ok {
			return nil, false
		}
		changes = append(changes, c)
	}
}
