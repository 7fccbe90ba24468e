package znode

import (
	"strconv"
	"strings"
	"unicode"
	"uuid"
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
	Latch  Marker = "latch-"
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
	{Lease, true}, {Latch, true}, {"lock", true}, {"read-", true}, {"write-", true},
}

// Revocation is the data that asks a node's holder to let go.
const Revocation = "__REVOKE__"

// SequenceDigits is the length of the number that the server appends to a name.
const SequenceDigits = 10

const (
	idPrefix     = "_c_"
	idBytes      = 36
	kazooIDBytes = 32
	limitPrefix  = "-of"
)

// NewID returns a UUID of version 7, which tells our nodes from Curator's of version 4.
func NewID() string { return uuid.NewV7().String() }

// A Node is a child of a lock's directory that contends for the lock.
type Node struct {
	Name   string
	Marker Marker
	// Sequence is the number in the name.
	Sequence int64
	// Czxid is the transaction that created the node. It orders a line that has a worn
	// node, and the caller fills it in for those.
	Czxid int64
	Mode  Mode
}

// Parse reads a child's name. It reports false for a child that is no contender.
func Parse(name string) (Node, bool) {
	// The server writes an int32 with "%010d", so a sign takes the place of a digit
	// unless all ten are needed.
	for _, width := range [...]int{SequenceDigits, SequenceDigits + 1} {
		if len(name) <= width {
			break
		}
		head, number := name[:len(name)-width], name[len(name)-width:]
		marker, ok := endingMarker(head)
		if !ok || number[0] == '+' || width > SequenceDigits && (number[0] != '-' || number[1] == '0') {
			continue
		}
		sequence, err := strconv.ParseInt(number, 10, 32)
		// Path leaves alone the keys that format version 1 took for no contender. So such
		// a name is one only if it also has an id, or is kazoo's.
		novel := marker == Latch || number[0] == '-' && -sequence < wornFrom
		if err == nil && (!novel || hasID(name) || marker.kazoo() && len(head) == kazooIDBytes+len(marker)) {
			return Node{Name: name, Marker: marker, Mode: marker.Mode(), Sequence: sequence}, true
		}
	}
	return Node{}, false
}

func (m Marker) kazoo() bool { return m == kazooWriter || m == kazooReader }

// hasID takes zk.Lock's ids too, which lack the hyphens.
func hasID(name string) bool {
	return strings.HasPrefix(name, idPrefix) && len(name) > len(idPrefix)+kazooIDBytes+SequenceDigits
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
	digits, _, _ := strings.Cut(n.afterLimitPrefix(), "-")
	limit, _ := strconv.Atoi(digits) // a name that records none gives 0
	return limit
}

func (n Node) afterLimitPrefix() string {
	if len(n.ID()) == len(n.Name) {
		return ""
	}
	if rest, ok := strings.CutPrefix(n.Name[len(idPrefix)+idBytes:], limitPrefix); ok {
		return rest
	}
	return ""
}

// HasMovingLimit reports whether the node is a lease under a limit that is kept elsewhere.
func (n Node) HasMovingLimit() bool {
	return strings.HasPrefix(n.afterLimitPrefix(), "0-")
}

// MayDowngrade reports whether the node may leave a reader behind in its own place in
// line, as a writer of Curator's does. No other node ever arrives ahead of an older one.
func (n Node) MayDowngrade() bool { return n.Marker == Writer && n.MayBeCurators() }

// MayBeCurators reports false for the nodes that this release creates.
func (n Node) MayBeCurators() bool {
	const versionAt = 14
	id := n.ID()
	return len(id) != idBytes || id[versionAt] == '4'
}

// IsRevocation reports whether a node's data asks its holder to let go. It looks at
// the version too, since an owner may have any name.
func IsRevocation(data string, version int32) bool { return version > 0 && data == Revocation }
