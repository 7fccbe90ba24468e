package wire

import (
	"encoding/binary"
	"errors"
	"io"
)

// MaxRequestBytes is the default of jute.maxbuffer. A larger request ends its connection.
const MaxRequestBytes = 1<<20 - 1

// ErrOversize is from ReadFrame. It is also what another protocol looks like.
var ErrOversize = errors.New("the message is too long")

// ReadFrame reads one message of at most limit bytes, without the length that precedes it.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if int64(size) > int64(limit) {
		return nil, ErrOversize
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// AppendFrame appends a message to dst, preceded by its length.
func AppendFrame(dst, frame []byte) []byte { return Record(dst).Bytes(frame) }

// The xids that number no request. A server's back-pressure ignores any negative one.
const (
	XidEvent = -1
	XidPing  = -2
)

// A Hello is the first message from a client.
type Hello struct {
	Zxid          int64 // the newest that the client has seen
	TimeoutMillis int32
	Session       int64 // 0 opens a new one
	Password      []byte
}

// Hello appends h, which refuses read-only servers.
func (r Record) Hello(h Hello) Record {
	return r.Int32(0).Int64(h.Zxid).Int32(h.TimeoutMillis).Int64(h.Session).Bytes(h.Password).Bool(false)
}

// Hello reads one, up to the read-only byte, which old clients omit.
func (d *Decoder) Hello() Hello {
	d.Int32() // the protocol's version
	return Hello{d.Int64(), d.Int32(), d.Int64(), d.Bytes()}
}

// A Welcome is the answer to a Hello. Without a session, it says that ours has expired.
type Welcome struct {
	TimeoutMillis int32
	Session       int64
	Password      []byte
}

// Welcome appends w.
func (r Record) Welcome(w Welcome) Record {
	return r.Int32(0).Int32(w.TimeoutMillis).Int64(w.Session).Bytes(w.Password).Bool(false)
}

// Welcome reads one.
func (d *Decoder) Welcome() Welcome {
	d.Int32() // the protocol's version
	return Welcome{d.Int32(), d.Int64(), d.Bytes()}
}

// A Header starts each later message from a server.
type Header struct {
	Xid    int32
	Zxid   int64 // the newest that the server had applied
	Status Status
}

// Header appends h.
func (r Record) Header(h Header) Record { return r.Int32(h.Xid).Int64(h.Zxid).Int32(int32(h.Status)) }

// Header reads one.
func (d *Decoder) Header() Header { return Header{d.Int32(), d.Int64(), Status(d.Int32())} }

// An EventKind is what a watch has seen.
type EventKind int32

// The kinds of event.
const (
	Created EventKind = iota + 1
	Deleted
	DataChanged
	ChildrenChanged
)

// An Event follows a Header with XidEvent.
type Event struct {
	Kind EventKind
	Path string
}

// Event appends e.
func (r Record) Event(e Event) Record {
	const connected = 3
	return r.Int32(int32(e.Kind)).Int32(connected).Text(e.Path)
}

// Event reads one.
func (d *Decoder) Event() Event {
	kind, _, path := d.Int32(), d.Int32(), d.Text()
	return Event{EventKind(kind), path}
}
