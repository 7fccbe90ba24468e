package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/workload"
)

// recorder gathers the history as it happens. It is safe for concurrent use.
type recorder struct {
	mu        sync.Mutex
	h         history.History
	holds     map[history.HoldID]*history.Hold
	lastGrant map[string]history.Instant // by key
	clients   [workload.Clients]clientState
	servers   map[session]string
}

type session struct {
	client int
	role   history.Role
}

type clientState struct {
	lastGrant history.Instant
	idle      bool
}

func newRecorder() *recorder {
	return &recorder{
		h:         history.History{Start: history.Now(), Clients: workload.Clients, SteadyKeys: workload.SteadyKeys()},
		holds:     map[history.HoldID]*history.Hold{},
		lastGrant: map[string]history.Instant{},
		servers:   map[session]string{},
	}
}

func (r *recorder) add(client int, report history.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := &r.clients[client]
	switch {
	case report.Hold != nil:
		r.holds[report.Hold.ID] = report.Hold
		state.lastGrant = max(state.lastGrant, report.Hold.Granted)
		for _, key := range report.Hold.Keys {
			r.lastGrant[key] = max(r.lastGrant[key], report.Hold.Granted)
		}
	case report.Complaint != "":
		r.h.Complaints = append(r.h.Complaints, history.Complaint{Client: client, At: history.Now(), Text: report.Complaint})
	case report.GaveUp:
		r.h.GaveUp++
	case report.Expired:
		r.h.Expired++
	case report.Connected != nil:
		r.servers[session{client, report.Connected.Role}] = report.Connected.Server
	case report.Idle:
		state.idle = true
	}
}

func (r *recorder) edit(change func(*history.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.h)
}

func (r *recorder) client(index int) clientState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients[index]
}

// server returns the address that a session last connected to.
func (r *recorder) server(s session) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.servers[s]
}

// grantedSince reports whether every client, and each of the keys, has had a grant since t.
func (r *recorder) grantedSince(t history.Instant, keys ...string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(r.clients[:], func(c clientState) bool { return c.lastGrant < t }) &&
		!slices.ContainsFunc(keys, func(key string) bool { return r.lastGrant[key] < t })
}

// printf prints a line of progress.
func (r *recorder) printf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Printf("%7.1fs %8d acquisitions %4d faults  %s\n",
		history.Now().Sub(r.h.Start).Seconds(), len(r.holds), len(r.h.Faults), fmt.Sprintf(format, args...))
}

// finish returns the history, once every client has exited.
func (r *recorder) finish(commits []history.Commit) *history.History {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.h
	h.Commits = commits
	h.Holds = slices.SortedFunc(maps.Values(r.holds), func(a, b *history.Hold) int { return cmp.Compare(a.Granted, b.Granted) })
	slices.SortFunc(h.Faults, func(a, b history.Fault) int { return cmp.Compare(a.Start, b.Start) })
	return &h
}
