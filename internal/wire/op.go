package wire

// An Opcode says what a request, or an operation of a multi, asks for.
type Opcode int32

// The opcodes.
const (
	OpClose           Opcode = -11
	OpError           Opcode = -1
	OpCreate          Opcode = 1
	OpDelete          Opcode = 2
	OpExists          Opcode = 3
	OpGetData         Opcode = 4
	OpSetData         Opcode = 5
	OpGetChildren     Opcode = 8
	OpSync            Opcode = 9
	OpPing            Opcode = 11
	OpGetChildren2    Opcode = 12
	OpCheck           Opcode = 13
	OpMulti           Opcode = 14
	OpCreate2         Opcode = 15
	OpRemoveWatches   Opcode = 18
	OpCreateContainer Opcode = 19
	OpMultiRead       Opcode = 22
	OpAuth            Opcode = 100
	OpSetWatches      Opcode = 101
	OpSASL            Opcode = 102
)

// The flags of a create. With none, the node is persistent.
const (
	FlagEphemeral  = 1
	FlagSequential = 2
	FlagContainer  = 4
)

// The flags of OpRemoveWatches.
const (
	FlagChildWatch = 1
	FlagDataWatch  = 2
)

// AnyVersion makes a change unconditional.
const AnyVersion = -1

// An ACL is one entry of a node's access list.
type ACL struct {
	Perms      int32
	Scheme, ID string
}

// An Op is one operation on a node. Its code decides which other fields count.
type Op struct {
	Code    Opcode
	Flags   int32
	Version int32
	Watch   bool
	Path    string
	Data    string
	ACL     []ACL
}

// Op appends op, without its code.
func (r Record) Op(op Op) Record {
	r = r.Text(op.Path)
	switch op.Code {
	case OpCreate, OpCreate2, OpCreateContainer:
		r = r.Text(op.Data).Int32(int32(len(op.ACL)))
		for _, entry := range op.ACL {
			r = r.Int32(entry.Perms).Text(entry.Scheme).Text(entry.ID)
		}
		return r.Int32(op.Flags)
	case OpSetData:
		return r.Text(op.Data).Int32(op.Version)
	case OpDelete, OpCheck:
		return r.Int32(op.Version)
	case OpRemoveWatches:
		return r.Int32(op.Flags)
	case OpSync:
		return r
	default:
		return r.Bool(op.Watch)
	}
}

// Op reads the operation that code has announced. It reads nothing, and reports
// false, if that is no operation on a node.
func (d *Decoder) Op(code Opcode) (op Op, ok bool) {
	op.Code = code
	switch code {
	case OpCreate, OpCreate2, OpCreateContainer:
		op.Path, op.Data = d.Text(), d.Text()
		for n := d.Int32(); n > 0 && !d.Truncated; n-- {
			op.ACL = append(op.ACL, ACL{d.Int32(), d.Text(), d.Text()})
		}
		op.Flags = d.Int32()
	case OpSetData:
		op.Path, op.Data, op.Version = d.Text(), d.Text(), d.Int32()
	case OpDelete, OpCheck:
		op.Path, op.Version = d.Text(), d.Int32()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		op.Path, op.Watch = d.Text(), d.Bool()
	case OpRemoveWatches:
		op.Path, op.Flags = d.Text(), d.Int32()
	case OpSync:
		op.Path = d.Text()
	default:
		return op, false
	}
	return op, !d.Truncated
}

// Ops reads the operations of the request that code has announced: one, unless it is a
// multi or a multiRead. What is no operation on a node has only its code.
func (d *Decoder) Ops(code Opcode) (ops []Op) {
	if code != OpMulti && code != OpMultiRead {
		op, _ := d.Op(code)
		return []Op{op}
	}
	for code, more := d.MultiHeader(); more; code, more = d.MultiHeader() {
		op, _ := d.Op(code)
		ops = append(ops, op)
	}
	return ops
}

// A Stat is a node's metadata. Times are milliseconds since the epoch.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, Cversion, Aversion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// Stat appends s.
func (r Record) Stat(s Stat) Record {
	return r.Int64(s.Czxid).Int64(s.Mzxid).Int64(s.Ctime).Int64(s.Mtime).
		Int32(s.Version).Int32(s.Cversion).Int32(s.Aversion).
		Int64(s.EphemeralOwner).Int32(s.DataLength).Int32(s.NumChildren).Int64(s.Pzxid)
}

// Stat reads one.
func (d *Decoder) Stat() Stat {
	return Stat{d.Int64(), d.Int64(), d.Int64(), d.Int64(), d.Int32(), d.Int32(), d.Int32(), d.Int64(), d.Int32(), d.Int32(), d.Int64()}
}

// A Result is the outcome of an Op.
type Result struct {
	Status Status
	Text   string   // the path that was created, or the data that was read
	Names  []string // of children
	Stat   Stat
}

// Result reads the outcome that code has announced.
func (d *Decoder) Result(code Opcode) (r Result) {
	switch code {
	case OpError:
		r.Status = Status(d.Int32())
	case OpCreate, OpSync:
		r.Text = d.Text()
	case OpCreate2, OpCreateContainer, OpGetData:
		r.Text, r.Stat = d.Text(), d.Stat()
	case OpExists, OpSetData:
		r.Stat = d.Stat()
	case OpGetChildren:
		r.Names = d.Texts()
	case OpGetChildren2:
		r.Names, r.Stat = d.Texts(), d.Stat()
	default:
	}
	return r
}
