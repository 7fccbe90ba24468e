package znode

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Mode is the access that a node asks for.
type Mode uint8

// The modes.
const (
	Exclusive Mode = iota
	Shared
	Permit
)

// A Marker is the text before a node's sequence number. It tells every client
// on the path what the node asks for.
type Marker string

// The markers of Curator's recipes, which are the ones that zklock creates.
const (
	Mutex  Marker = "lock-"
	Writer Marker = "__WRIT__"
	Reader Marker = "__READ__"
	Lease  Marker = "lease-"
)

const (
	kazooWriter Marker = "__lock__"
	kazooReader Marker = "__rlock__"
)

// Mode returns what a node with this marker asks for.
func (m Marker) Mode() Mode {
	switch m {
	case Reader, kazooReader, "read-":
		return Shared
	case Lease:
		return Permit
	default:
		return Exclusive
	}
}

// markers lists the names of every known recipe. A word marker counts only at
// the start of a word, so that "thread-0000000001" is not a reader.
var markers = [...]struct {
	text Marker
	word bool
}{
	{Mutex, false}, {Writer, false}, {Reader, false}, {kazooWriter, false}, {kazooReader, false},
	{Lease, true}, {"lock", true}, {"read-", true}, {"write-", true},
}

// Revocation is the data that asks a node's holder to let go.
const Revocation = "__REVOKE__"

// SequenceDigits is the length of the number that the server appends to a name.
const SequenceDigits = 10

const (
	idPrefix    = "_c_"
	idBytes     = 36
	limitPrefix = "-of"
)

// NewID returns a random id in the shape of a UUID, as Curator's are.
func NewID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Prefix returns the name of a new node up to its sequence number. A limit
// above zero is recorded in the name.
func Prefix(id string, m Marker, limit int) string {
	if limit > 0 {
		id += limitPrefix + strconv.Itoa(limit)
	}
	return idPrefix + id + "-" + string(m)
}

// TwinPrefix is Prefix for the second node that makes a ticket visible to kazoo.
func TwinPrefix(id string, m Marker) string {
	if m.Mode() == Shared {
		return idPrefix + id + string(kazooReader)
	}
	return idPrefix + id + string(kazooWriter)
}

// A Node is a child of a lock's directory that contends for the lock.
type Node struct {
	Name string
	Mode Mode
	// Sequence is the number in the name, without its sign.
	Sequence int64
	// Czxid is the transaction that created the node. It orders worn nodes, and
	// the caller fills it in for those.
	Czxid int64
}

// Parse reads a child's name. It reports false for a child that is no contender.
func Parse(name string) (Node, bool) {
	if len(name) <= SequenceDigits {
		return Node{}, false
	}
	head, digits := name[:len(name)-SequenceDigits], name[len(name)-SequenceDigits:]
	var sequence int64
	for i := range len(digits) {
		if digits[i] < '0' || digits[i] > '9' {
			return Node{}, false
		}
		sequence = sequence*10 + int64(digits[i]-'0')
	}
	marker, ok := endingMarker(head)
	if unsigned, negative := strings.CutSuffix(head, "-"); !ok && negative && sequence >= wornFrom {
		marker, ok = endingMarker(unsigned)
	}
	if !ok || sequence > 1<<31 {
		return Node{}, false
	}
	return Node{Name: name, Mode: marker.Mode(), Sequence: sequence}, true
}

func endingMarker(head string) (Marker, bool) {
	for _, m := range &markers {
		before, found := strings.CutSuffix(head, string(m.text))
		if found && (!m.word || before == "" || !unicode.IsLetter(rune(before[len(before)-1]))) {
			return m.text, true
		}
	}
	return "", false
}

// ID returns what the nodes of one ticket have in common: the id in the name,
// or the whole name if it has none.
func (n Node) ID() string {
	if rest, ok := strings.CutPrefix(n.Name, idPrefix); ok && len(rest) > idBytes+SequenceDigits {
		return rest[:idBytes]
	}
	return n.Name
}

// Limit returns the semaphore limit that the name records, or 0.
func (n Node) Limit() int {
	rest, ok := strings.CutPrefix(n.Name, idPrefix+n.ID()+limitPrefix)
	if !ok {
		return 0
	}
	digits, _, _ := strings.Cut(rest, "-")
	limit, _ := strconv.Atoi(digits) // a name that records none gives 0
	return limit
}

// Contenders parses the children of a directory and drops the unrelated ones.
func Contenders(children []string) []Node {
	nodes := make([]Node, 0, len(children))
	for _, name := range children {
		if node, ok := Parse(name); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
