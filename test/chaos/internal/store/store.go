// Package store is the resource that the locks protect: counters behind fences, shared by the processes of a run.
//
// An increment is a read and a later write, with no version check between them, so only the locks and their tokens keep
// updates from being lost.
//
// Each counter is a file of requests, in the order in which the kernel appended them, and a request's reply comes from
// replaying the file up to it. So there is no server to wait for on a loaded machine, and no lock of the store's own that a
// paused process could hold.
package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// Op is what a request does.
type Op int64

// The operations of the store.
const (
	Peek  Op = iota // read, ignoring the fence
	Read            // raise the fence to the token, then read
	Write           // raise the fence to the token, then write
)

// Request is one operation on a counter. Its 32 bytes never straddle a page of the file, so a kill cannot tear it.
type Request struct {
	Op    Op
	Hold  history.HoldID
	Token int64
	Value int64
}

// Reply is the counter's value after the request, unless the token was below the fence.
type Reply struct {
	Value   int64
	Refused bool
}

type state struct{ fence, value int64 }

func (s *state) apply(request Request) Reply {
	if request.Op != Peek {
		if request.Token < s.fence {
			return Reply{Refused: true}
		}
		s.fence = request.Token
	}
	if request.Op == Write {
		s.value = request.Value
	}
	return Reply{Value: s.value}
}

// replay applies the requests in log, and shows each to visit with its reply.
func (s *state) replay(log *io.SectionReader, visit func(Request, Reply)) error {
	requests := bufio.NewReaderSize(log, int(min(log.Size(), 1<<16)))
	for {
		var request Request
		if err := binary.Read(requests, binary.LittleEndian, &request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(request, s.apply(request))
	}
}

type counter struct {
	mu       sync.Mutex
	file     *os.File
	replayed int64 // the offset that state stands for
	state    state
}

// Store is one process's view of the counters. It is safe for concurrent use.
type Store map[string]*counter

// Open opens the counters of the keys in dir. The keys must differ in their last segments. A new counter is zero.
func Open(dir string, keys []string) (Store, error) {
	s := Store{}
	for _, key := range keys {
		file, err := os.OpenFile(filepath.Join(dir, path.Base(key)), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s[key] = &counter{file: file}
	}
	return s, nil
}

// Close closes the files.
func (s Store) Close() (err error) {
	for _, c := range s {
		err = errors.Join(err, c.file.Close())
	}
	return err
}

// Apply carries out one request on a key given to Open.
func (s Store) Apply(key string, request Request) (reply Reply, err error) {
	c := s[key]
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := binary.Write(c.file, binary.LittleEndian, request); err != nil {
		return Reply{}, err
	}
	end, err := c.file.Seek(0, io.SeekCurrent) // of this request, whatever has been appended since
	if err != nil {
		return Reply{}, err
	}
	err = c.state.replay(io.NewSectionReader(c.file, c.replayed, end-c.replayed), func(_ Request, r Reply) { reply = r })
	c.replayed = end
	return reply, err
}

// Commits returns the accepted writes of all processes, in order for each key.
func (s Store) Commits() (commits []history.Commit, err error) {
	for key, c := range s {
		info, err := c.file.Stat()
		if err != nil {
			return nil, err
		}
		err = new(state).replay(io.NewSectionReader(c.file, 0, info.Size()), func(request Request, reply Reply) {
			if request.Op == Write && !reply.Refused {
				commits = append(commits, history.Commit{Key: key, Hold: request.Hold, Value: request.Value})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return commits, nil
}
