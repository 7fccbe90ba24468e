// Package history describes what happened in a run, on one clock for all of its processes.
package history

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a reading of CLOCK_MONOTONIC in nanoseconds, which every process of a machine shares. Zero means never.
type Instant int64

// Now reads the clock.
func Now() Instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts); err != nil {
		panic(err)
	}
	return Instant(ts.Nano())
}

// Add returns the instant d after t.
func (t Instant) Add(d time.Duration) Instant { return t + Instant(d) }

// Sub returns the time from u to t.
func (t Instant) Sub(u Instant) time.Duration { return time.Duration(t - u) }

// Mode says whom a hold excludes.
type Mode string

// The modes of a hold.
const (
	Exclusive Mode = "exclusive"
	Shared    Mode = "shared"
	Permit    Mode = "permit"
)

// HoldID names a hold. The zero value names none.
type HoldID int64

// Hold is one successful Lock. A client reports it again whenever it knows more, so a kill loses only its latest moments.
type Hold struct {
	ID      HoldID   `json:"id"`
	Parent  HoldID   `json:"parent,omitempty"` // the hold that this one re-entered
	Client  int      `json:"client"`
	Kind    string   `json:"kind"`
	Mode    Mode     `json:"mode"`
	Permits int      `json:"permits,omitempty"`
	Limit   int      `json:"limit,omitempty"` // of a semaphore, or 0 if History.Limits has it
	Owner   string   `json:"owner,omitempty"` // if no other call has the same
	Keys    []string `json:"keys"`
	Token   int64    `json:"token"`

	Called  Instant `json:"called"`         // before the call of Lock
	Granted Instant `json:"granted"`        // after its return
	Live    Instant `json:"live,omitempty"` // the last instant after which the context was seen live
	Held    Instant `json:"held,omitempty"` // the last instant after which Err was seen to be nil
	Lost    bool    `json:"lost,omitempty"` // Unlock said so

	Accesses []Access `json:"accesses,omitempty"`
}

// Outcome says how a visit to the store ended.
type Outcome string

// The outcomes of an access.
const (
	Read        Outcome = "read"        // the holder only meant to read
	Incremented Outcome = "incremented" // it read Value and wrote Value+1
	Refused     Outcome = "refused"     // the fence stopped its read or its write
)

// Access is a holder's finished visit to one key of the store, as the client saw it.
type Access struct {
	Key      string  `json:"key"`
	Outcome  Outcome `json:"outcome"`
	Value    int64   `json:"value"`
	Called   Instant `json:"called"`
	Returned Instant `json:"returned"`
}

// Commit is a write that the store accepted, as the store saw it.
type Commit struct {
	Key   string `json:"key"`
	Hold  HoldID `json:"hold"`
	Value int64  `json:"value"`
}

// LimitChange is a call that set the moving limit. It took effect between its two instants.
type LimitChange struct {
	Limit    int     `json:"limit"`
	Called   Instant `json:"called"`
	Returned Instant `json:"returned,omitempty"`
}

// Fault is one disturbance, from before it began until after it was undone.
type Fault struct {
	Kind   string  `json:"kind"`
	Lane   int     `json:"lane"` // the faults of one lane never overlap
	Target string  `json:"target"`
	Start  Instant `json:"start"`
	End    Instant `json:"end"`
}

// Pause is a time for which a client's process was stopped on purpose.
type Pause struct {
	Client int     `json:"client"`
	Start  Instant `json:"start"`
	End    Instant `json:"end"`
}

// Exit is an instant by which a client's process had ended.
type Exit struct {
	Client int     `json:"client"`
	At     Instant `json:"at"`
}

// Complaint is something that a client must never do or see: a crash, a data race, an error outside the contract.
type Complaint struct {
	Client int     `json:"client"`
	At     Instant `json:"at"`
	Text   string  `json:"text"`
}

// Role names one of a process's clients.
type Role string

// The roles.
const (
	Busy   Role = "busy"
	Quiet  Role = "quiet"
	Sleepy Role = "sleepy"
)

// Connection says that a client has connected to an address.
type Connection struct {
	Role   Role
	Server string
}

// Report is one message from a client's process. Exactly one field is set.
type Report struct {
	Hold      *Hold
	Complaint string
	GaveUp    bool // a call of Lock or TryLock ended, within the contract, without a hold
	Expired   bool // a server said that a session had expired
	Connected *Connection
	Idle      bool // the workload has stopped and unlocked everything; the sessions are still open
}

// History is everything that the checks need.
type History struct {
	Start      Instant       `json:"start"` // of the workload
	Stop       Instant       `json:"stop"`
	Clients    int           `json:"clients"`
	SteadyKeys []string      `json:"steadyKeys"` // keys that somebody wants all the time
	Faults     []Fault       `json:"faults"`
	Limits     []LimitChange `json:"limits"` // in order, one at a time
	Pauses     []Pause       `json:"pauses"`
	Exits      []Exit        `json:"exits"` // in order
	Complaints []Complaint   `json:"complaints"`
	Leftovers  []string      `json:"leftovers"`
	GaveUp     int           `json:"gaveUp"`
	Expired    int           `json:"expired"`
	Shed       int           `json:"shed"` // the clients' requests that a server refused during shed-load

	Holds   []*Hold  `json:"-"`
	Commits []Commit `json:"-"` // in the store's order for each key
}

// Elapsed formats t as seconds into the run.
func (h *History) Elapsed(t Instant) string {
	return fmt.Sprintf("%.6fs", t.Sub(h.Start).Seconds())
}
