// Package wire is ZooKeeper's protocol: frames, opcodes, status codes and records,
// for clients, servers and proxies alike.
package wire

import "encoding/binary"

// A Record is a message being written.
type Record []byte

// Int32 appends v.
func (r Record) Int32(v int32) Record { return binary.BigEndian.AppendUint32(r, uint32(v)) }

// Int64 appends v.
func (r Record) Int64(v int64) Record { return binary.BigEndian.AppendUint64(r, uint64(v)) }

// Bytes appends v, preceded by its length.
func (r Record) Bytes(v []byte) Record { return append(r.Int32(int32(len(v))), v...) }

// Text appends v, preceded by its length.
func (r Record) Text(v string) Record { return append(r.Int32(int32(len(v))), v...) }

// Bool appends v.
func (r Record) Bool(v bool) Record {
	if v {
		return append(r, 1)
	}
	return append(r, 0)
}

// Texts appends list, preceded by its length.
func (r Record) Texts(list []string) Record {
	r = r.Int32(int32(len(list)))
	for _, v := range list {
		r = r.Text(v)
	}
	return r
}

// MultiHeader appends what precedes each operation of a multi, or each result.
func (r Record) MultiHeader(op Opcode, status Status) Record {
	return r.Int32(int32(op)).Bool(false).Int32(int32(status))
}

// MultiEnd appends what follows the last one.
func (r Record) MultiEnd() Record { return r.Int32(-1).Bool(true).Int32(-1) }

// A Decoder reads a message. Past the end it returns zero values and sets Truncated.
type Decoder struct {
	Rest      []byte
	Truncated bool
}

func (d *Decoder) take(n int) []byte {
	if n > len(d.Rest) {
		d.Rest, d.Truncated = nil, true
		return make([]byte, min(n, 8))
	}
	taken := d.Rest[:n:n]
	d.Rest = d.Rest[n:]
	return taken
}

// Bool reads one byte.
func (d *Decoder) Bool() bool { return d.take(1)[0] != 0 }

// Int32 reads four bytes.
func (d *Decoder) Int32() int32 { return int32(binary.BigEndian.Uint32(d.take(4))) }

// Int64 reads eight bytes.
func (d *Decoder) Int64() int64 { return int64(binary.BigEndian.Uint64(d.take(8))) }

// Bytes reads a length and that many bytes, which it does not copy.
func (d *Decoder) Bytes() []byte { return d.take(max(0, int(d.Int32()))) }

// Text reads a length and that many bytes.
func (d *Decoder) Text() string { return string(d.Bytes()) }

// Texts reads a length and that many texts, which share one allocation.
func (d *Decoder) Texts() []string {
	n := max(0, int(d.Int32()))
	skim := *d
	for i := 0; i < n && !skim.Truncated; i++ {
		skim.Bytes()
	}
	if skim.Truncated {
		*d = skim
		return nil
	}
	all, list := string(d.Rest[:len(d.Rest)-len(skim.Rest)]), make([]string, n)
	for i := range list {
		size := len(d.Bytes())
		list[i], all = all[4:4+size], all[4+size:]
	}
	return list
}

// MultiHeader reads what precedes an operation of a multi, or a result. It reports
// false after the last one.
func (d *Decoder) MultiHeader() (op Opcode, ok bool) {
	code, done, _ := d.Int32(), d.Bool(), d.Int32()
	return Opcode(code), !done && !d.Truncated
}
