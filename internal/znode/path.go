// Package znode holds the decisions that need no server: which paths are
// valid, what a child's name means, the order of a queue, and who blocks whom.
package znode

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits on a lock's path, its chroot included. Together they keep the request
// that creates a path with all its ancestors well below the server's 1 MB.
const (
	MaxPathBytes = 4096
	MaxPathDepth = 64
)

// The errors that CheckPath wraps.
var (
	ErrInvalidPath = errors.New("zklock: invalid path")
	ErrTooLarge    = errors.New("zklock: too large")
)

// CheckPath reports why path, taken below chroot, cannot name a lock.
func CheckPath(chroot, path string) error {
	if size := len(chroot) + len(path); size > MaxPathBytes {
		return fmt.Errorf("%w: the path has %d bytes, the limit is %d", ErrTooLarge, size, MaxPathBytes)
	}
	if fault := pathFault(path); fault != "" {
		return fmt.Errorf("%w: %s", ErrInvalidPath, fault)
	}
	if depth := strings.Count(chroot, "/") + strings.Count(path, "/"); depth > MaxPathDepth {
		return fmt.Errorf("%w: the path has %d segments, the limit is %d", ErrTooLarge, depth, MaxPathDepth)
	}
	if top, _, _ := strings.Cut(path[1:], "/"); chroot == "" && top == "zookeeper" {
		return fmt.Errorf("%w: /zookeeper is reserved for the server", ErrInvalidPath)
	}
	return nil
}

// CheckContender reports why name, in dir, cannot be a contender's node.
func CheckContender(chroot, dir, name string) error {
	if _, ok := Parse(name); !ok || len(name) > MaxPathBytes || pathFault("/"+name) != "" {
		return fmt.Errorf("%w: it is not a contender's node", ErrInvalidPath)
	}
	return CheckPath(chroot, dir)
}

func pathFault(path string) string {
	switch {
	case path == "":
		return "it is empty"
	case path[0] != '/':
		return "it is relative: it must start with a slash"
	case path == "/":
		return "it is the root: a lock needs a directory of its own"
	case path[len(path)-1] == '/':
		return "it has a trailing slash"
	case !utf8.ValidString(path):
		return "it is not valid UTF-8 (zklock.Path escapes any key)"
	}
	for segment := range strings.SplitSeq(path[1:], "/") {
		switch segment {
		case "":
			return "it has a doubled slash"
		case ".", "..":
			return fmt.Sprintf("it has the relative segment %q", segment)
		}
	}
	for _, r := range path {
		if refused(r) {
			return fmt.Sprintf("ZooKeeper refuses the character %U (zklock.Path escapes any key)", r)
		}
	}
	return ""
}

// refused reports whether the server rejects r in a path. The server looks at
// UTF-16 units, so its ban on surrogates covers everything above U+FFFF.
func refused(r rune) bool {
	return r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
}

// Parent returns the directory that holds path, or "" for the root's children.
func Parent(path string) string {
	return path[:strings.LastIndexByte(path, '/')]
}

// Base returns the last segment of path.
func Base(path string) string {
	return path[strings.LastIndexByte(path, '/')+1:]
}

// The children of a semaphore's path, as Curator's InterProcessSemaphoreV2 has them.
const (
	GateDir   = "locks"
	LeasesDir = "leases"
)
