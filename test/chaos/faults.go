package main

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/workload"
	"github.com/zklock/zklock/zklocktest"
)

type faultKind struct {
	name              string
	lane              lane
	shortest, longest time.Duration
	// inject causes the fault, lets it last and undoes it. It says what it hit.
	inject func(*run, context.Context, step) (target string, err error)
}

var faultKinds = []faultKind{
	{"kill-leader", serverLane, brief, sessionTimeout, (*run).killLeader},
	{"kill-follower", serverLane, brief, sessionTimeout, (*run).killFollower},
	{"pause-server", serverLane, brief, lasting, (*run).pauseServer},
	{"isolate-follower", serverLane, lasting, lasting, (*run).isolateFollower},
	{"isolate-leader", serverLane, deposing, deposing, (*run).isolateLeader},
	{"cut-leader", serverLane, brief, lasting, (*run).cutLeader},
	{"turn-stall", serverLane, lasting, lasting, (*run).turnStall},
	{"flicker-stall", serverLane, sessionTimeout, lasting, (*run).flickerStall},
	{"shed-load", serverLane, brief, sessionTimeout, (*run).shedLoad},
	{"delete-waiters", serverLane, brief, brief, (*run).deleteWaiters},
	{"remove-directories", serverLane, brief, sessionTimeout, (*run).removeDirectories},
	{"stall-link", clientLane, brief, lasting, (*run).stallLink},
	{"cut-link", clientLane, brief / 4, brief, (*run).cutLink},
	{"expire-session", clientLane, lasting, lasting, (*run).cutLink},
	{"pause-client", clientLane, sessionTimeout / 3, deposing, (*run).pauseClient},
	{"kill-client", clientLane, brief, brief, (*run).killClient},
}

func (s step) last(ctx context.Context) { workload.Sleep(ctx, s.length) }
func (s step) client() int              { return s.roll % workload.Clients }

func otherServers(server int) []int { return []int{(server + 1) % servers, (server + 2) % servers} }

func (r *run) killLeader(ctx context.Context, s step) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	return r.killServer(ctx, s, leader)
}

func (r *run) killFollower(ctx context.Context, s step) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	return r.killServer(ctx, s, otherServers(leader)[s.roll%2])
}

func (r *run) killServer(ctx context.Context, s step, server int) (string, error) {
	if err := r.ensemble.Kill(server); err != nil {
		return "", err
	}
	s.last(ctx)
	return fmt.Sprint("server ", server), r.ensemble.Restart(server)
}

func (r *run) pauseServer(ctx context.Context, s step) (string, error) {
	server := s.roll % servers
	if err := r.ensemble.Pause(server); err != nil {
		return "", err
	}
	s.last(ctx)
	return fmt.Sprint("server ", server), r.ensemble.Resume(server)
}

// isolateFollower prefers the follower of a quiet session, and leaves that client no other server to go to.
func (r *run) isolateFollower(ctx context.Context, s step) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	client, follower := r.onFollower(s, history.Quiet, otherServers(leader))
	r.links[client].Cut(otherServers(follower)...)
	r.ensemble.Isolate(follower)
	s.last(ctx)
	r.ensemble.Heal()
	r.links[client].Heal(otherServers(follower)...)
	return fmt.Sprintf("server %d with client %d", follower, client), nil
}

// onFollower finds a client whose session of the given role is on a follower, if there is one.
func (r *run) onFollower(s step, role history.Role, followers []int) (client, follower int) {
	for i := range workload.Clients {
		client := (s.client() + i) % workload.Clients
		for _, follower := range followers {
			if r.recorder.server(session{client, role}) == r.links[client].Addr(follower) {
				return client, follower
			}
		}
	}
	return s.client(), followers[s.roll%2]
}

func (r *run) isolateLeader(ctx context.Context, s step) (string, error) {
	return r.partLeader(ctx, s, r.ensemble.Isolate)
}

func (r *run) cutLeader(ctx context.Context, s step) (string, error) {
	return r.partLeader(ctx, s, func(leader int) {
		for _, follower := range otherServers(leader) {
			r.ensemble.CutBetween(leader, follower)
		}
	})
}

func (r *run) partLeader(ctx context.Context, s step, part func(leader int)) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	part(leader)
	s.last(ctx)
	r.ensemble.Heal()
	return fmt.Sprint("server ", leader), nil
}

func (r *run) deleteWaiters(ctx context.Context, s step) (string, error) {
	return fmt.Sprint(oncePerKey(ctx, s, workload.LongKeys, r.tree.deleteWaiter), " nodes"), nil
}

func (r *run) removeDirectories(ctx context.Context, s step) (string, error) {
	return fmt.Sprint(oncePerKey(ctx, s, workload.QueueKeys(), r.tree.removeIfEmpty), " directories"), nil
}

// oncePerKey keeps trying hit for the length of the fault, until it has succeeded on each key. It counts the successes.
func oncePerKey(ctx context.Context, s step, keys []string, hit func(key string) bool) int {
	ctx, cancel := context.WithTimeout(ctx, s.length)
	defer cancel()
	left := slices.Clone(keys)
	for workload.Sleep(ctx, pollInterval) {
		left = slices.DeleteFunc(left, func(key string) bool { return ctx.Err() == nil && hit(key) })
	}
	return len(keys) - len(left)
}

func (r *run) stallLink(ctx context.Context, s step) (string, error) {
	directions := []zklocktest.Direction{zklocktest.ToServer, zklocktest.ToClient, zklocktest.BothWays}
	link, way := r.links[s.client()], s.roll%len(directions)
	link.Stall(directions[way])
	s.last(ctx)
	link.Heal()
	return fmt.Sprintf("client %d, %s", s.client(), []string{"requests", "replies", "both ways"}[way]), nil
}

func (r *run) cutLink(ctx context.Context, s step) (string, error) {
	link := r.links[s.client()]
	link.Cut()
	s.last(ctx)
	link.Heal()
	return fmt.Sprint("client ", s.client()), nil
}

func (r *run) pauseClient(ctx context.Context, s step) (string, error) {
	p, pause := r.clients[s.client()].Load(), history.Pause{Client: s.client(), Start: history.Now()}
	if err := p.signal(syscall.SIGSTOP); err != nil {
		return "", err
	}
	s.last(ctx)
	err := p.signal(syscall.SIGCONT)
	pause.End = history.Now()
	r.recorder.edit(func(h *history.History) { h.Pauses = append(h.Pauses, pause) })
	return fmt.Sprint("client ", s.client()), err
}

func (r *run) killClient(ctx context.Context, s step) (string, error) {
	r.clients[s.client()].Load().kill()
	s.last(ctx)
	return fmt.Sprint("client ", s.client()), r.startClient(s.client())
}
