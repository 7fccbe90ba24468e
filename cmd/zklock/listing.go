package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zklock/zklock"
)

// sequenceDigits is the length of the number that a server appends to a contender's name.
const sequenceDigits = 10

// A lockState is one lock's contenders, in queue order.
type lockState struct {
	path       string
	contenders []zklock.Contender
	denied     bool // its directory may not be read
}

func splitHolders(contenders []zklock.Contender) (holders, waiters []zklock.Contender) {
	for _, c := range contenders {
		if c.Holding {
			holders = append(holders, c)
		} else {
			waiters = append(waiters, c)
		}
	}
	return holders, waiters
}

// A row is a contender as zklock shows it.
type row zklock.Contender

func (r row) sequence() string { return r.Node[max(len(r.Node)-sequenceDigits, 0):] }

// number is sequence without its leading zeros, which is short enough to type.
func (r row) number() string { return cmp.Or(strings.TrimLeft(r.sequence(), "0"), "0") }

// mode tells an election's candidates, which have the name that Curator's LeaderLatch gives them, from a mutex's.
func (r row) mode() string {
	if strings.Contains(path.Base(r.Node), "latch-") {
		return "election"
	}
	return r.Mode.String()
}

// modeText is mode with a semaphore's numbers, as in "permit:2/5".
func (r row) modeText() string {
	switch {
	case r.Limit > 0:
		return fmt.Sprintf("%s:%d/%d", r.mode(), r.Permits, r.Limit)
	case r.Permits > 1:
		return fmt.Sprintf("%s:%d", r.mode(), r.Permits)
	}
	return r.mode()
}

func (r row) state() string {
	state := "waiting"
	switch {
	case r.Holding && r.mode() == "election":
		state = "leading"
	case r.Holding:
		state = "holding"
	}
	if r.Revoked {
		state += ",revoked"
	}
	return state
}

// session returns the session's id as the servers' logs have it, or "" if it is not known.
func (r row) session() string {
	if r.SessionID == 0 {
		return ""
	}
	return fmt.Sprintf("%#x", uint64(r.SessionID))
}

func (r row) ownerText() string {
	if r.Unreadable {
		return "(unreadable)"
	}
	return cmp.Or(printable(r.Owner), "-")
}

// age is how long r has been in the queue. Since comes from a server's clock, which may be ahead.
func (r row) age(now time.Time) time.Duration { return max(now.Sub(r.Since), 0).Truncate(time.Second) }

// formatTable returns a heading and a row for each contender.
// The owner comes last, where its length and its spaces disturb no other column.
func formatTable(locks []lockState, now time.Time) string {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "PATH\tSTATE\tMODE\tAGE\tSESSION\tNODE\tOWNER") // a strings.Builder takes every write
	for _, lock := range locks {
		for _, c := range lock.contenders {
			r, age := row(c), "-"
			if !r.Since.IsZero() {
				age = r.age(now).String()
			}
			cells := []string{printable(lock.path), r.state(), r.modeText(), age, cmp.Or(r.session(), "-"), r.number(), r.ownerText()}
			_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	_ = w.Flush()
	return table.String()
}

type jsonContender struct {
	Path       string    `json:"path"`
	Node       string    `json:"node"`
	Session    string    `json:"session,omitzero"` // not a number, which most readers of JSON would round
	Owner      string    `json:"owner"`
	Mode       string    `json:"mode"`
	Permits    int       `json:"permits,omitzero"`
	Limit      int       `json:"limit,omitzero"`
	Holding    bool      `json:"holding"`
	Revoked    bool      `json:"revoked"`
	Unreadable bool      `json:"unreadable,omitzero"`
	Since      time.Time `json:"since,omitzero"`
	AgeSeconds *int64    `json:"age_seconds,omitzero"`
}

// formatJSON returns one line: an array with an object for each contender.
func formatJSON(locks []lockState, now time.Time) (string, error) {
	objects := []jsonContender{}
	for _, lock := range locks {
		for _, c := range lock.contenders {
			r := row(c)
			object := jsonContender{
				Path: lock.path, Node: r.Node, Session: r.session(), Owner: r.Owner, Mode: r.mode(), Permits: r.Permits,
				Limit: r.Limit, Holding: r.Holding, Revoked: r.Revoked, Unreadable: r.Unreadable, Since: r.Since.UTC(),
			}
			if !r.Since.IsZero() {
				object.AgeSeconds = new(int64(r.age(now).Seconds()))
			}
			objects = append(objects, object)
		}
	}
	document, err := json.Marshal(objects)
	return printableJSON(document) + "\n", err
}
