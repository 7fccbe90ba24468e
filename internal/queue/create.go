package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// maxGroupBytes bounds the write that creates the nodes of several tickets.
const maxGroupBytes = 96 << 10

// pacedGroup is how many tickets a write may have whenever they were asked for.
const pacedGroup = 16

// nodeBytes returns the room that a ticket's nodes take in the transaction that closes
// their session.
func nodeBytes(dir string, spec *Spec) int {
	const slashLengthAndSign = 6
	return spec.NameBytes() + spec.Nodes()*(len(dir)+slashLengthAndSign)
}

// A group is the drawn tickets whose nodes one write creates, in their order.
type group struct {
	tickets []*ticket
	ids     []string
	ops     []wire.Op
	gateAt  int // where the operations are that need the gate to be missing, or -1
	nodesAt int
	write   *session.Request
	listing *listing // sent right behind the write, if the first ticket will need one
}

// createNodes creates the nodes of the drawn tickets. A line has one such write on the
// way at a time, since a second could overtake it. It goes on as the first ticket's
// goroutine, which saves a switch.
func (l *line) createNodes() {
	for {
		l.mu.Lock()
		var head *ticket
		if waiting := l.upToLocked(drawn); len(waiting) > 0 {
			head = waiting[0]
		}
		l.creating = head != nil
		l.mu.Unlock()
		if head == nil {
			return
		}
		if g := l.sendGroup(head); g != nil && l.settleGroup(g) {
			for _, t := range g.tickets[1:] {
				l.queue.running.Go(func() { t.run(nil) })
			}
			head.run(g.listing)
			return
		}
	}
}

// sendGroup makes the write for head and the tickets that can go with it, or returns
// nil if head has left or failed.
func (l *line) sendGroup(head *ticket) (g *group) {
	s := head.session
	var missing []string
	err := head.awaitGate()
	if err == nil {
		err = s.AwaitUse(head.wanted, head.bytes)
	}
	if err == nil {
		missing, err = l.findMissingDirs(head)
	}
	l.update(func() {
		if err != nil || head.phase == leaving {
			head.finishLocked(err)
			return
		}
		g = &group{gateAt: -1}
		bytes := 0
		for _, t := range l.upToLocked(drawn) {
			bytes += t.bytes + t.spec.Nodes()*(len(t.spec.Owner)+s.CreateOverhead())
			if t != head && (t.session != s || bytes > maxGroupBytes || !t.passesWithLocked(head) || g.isOutrunBy(t)) {
				break
			}
			t.becomeCreatingLocked()
			g.tickets, g.ids = append(g.tickets, t), append(g.ids, znode.NewID())
		}
		slices.Sort(g.ids) // see znode.Compare
		l.withDirsLocked(head.spec, missing, func(dirs []wire.Op) { g.write = s.Write(g.composeLocked(l.dir, dirs)...) })
		if l.isClearLocked(head) {
			g.listing = l.listLocked(s, nil)
		}
	})
	return g
}

// isOutrunBy reports whether t belongs to a flood that the server does not keep up with.
// Unlike a burst, that gets only so many nodes at a time. Ever larger writes would slow
// the line until it could not be told from one behind a long hold, and so found jammed.
func (g *group) isOutrunBy(t *ticket) bool {
	q := t.line.queue
	return q.TakeTurns && len(g.tickets) >= max(pacedGroup, t.spec.Width) &&
		t.asked.Sub(g.tickets[0].asked) > max(q.halfWindow(), t.session.UsualWriteTime())
}

func (g *group) composeLocked(dir string, dirs []wire.Op) []wire.Op {
	g.ops = dirs
	if ops := g.tickets[0].skipGateLocked(); ops != nil {
		g.gateAt, g.ops = len(g.ops), append(g.ops, ops...)
	}
	g.nodesAt = len(g.ops)
	for i, t := range g.tickets {
		for _, prefix := range t.spec.Prefixes(g.ids[i]) {
			g.ops = append(g.ops, session.CreateNode(dir+"/"+prefix, t.spec.Owner))
		}
	}
	return g.ops
}

// settleGroup reports whether the nodes exist, and then hands createNodes on. It does
// not return with the write in doubt, even if every ticket has left meanwhile.
func (l *line) settleGroup(g *group) (created bool) {
	head := g.tickets[0]
	err := g.write.Wait(head.wanted)
	names, zxid := make([][]string, len(g.tickets)), g.write.Zxid
	if errors.Is(err, zkconn.ErrNoReply) && !errors.Is(err, session.ErrUnsent) {
		g.listing = nil
		names, zxid, err = l.findLostNodes(g)
	} else if err == nil {
		results := g.write.Results[g.nodesAt:]
		for i, t := range g.tickets {
			for _, result := range results[:t.spec.Nodes()] {
				names[i] = append(names[i], znode.Base(result.Text))
			}
			results = results[len(names[i]):]
		}
	}
	l.update(func() {
		if created = err == nil; !created {
			l.failGroupLocked(g, err)
			return
		}
		for i, t := range g.tickets {
			t.becomeQueuedLocked(names[i], zxid)
		}
		l.dirState = max(l.dirState, dirFound)
		if len(l.impatient) > 0 && l.isBlockedLocked() {
			l.headLocked().wake.Ring() // its next listing decides for the impatient calls behind it
		}
		if l.creating = len(l.upToLocked(drawn)) > 0; l.creating {
			l.queue.running.Go(l.createNodes)
		}
	})
	return created
}

func (l *line) failGroupLocked(g *group, err error) {
	failedAt := len(g.write.Results) - 1
	again := errors.Is(err, zkconn.ErrNoReply) || errors.Is(err, context.Canceled)
	switch {
	case g.gateAt >= 0 && failedAt >= g.gateAt && failedAt < g.nodesAt && (errors.Is(err, zkconn.ErrNodeExists) || errors.Is(err, zkconn.ErrDenied)):
		l.gated, again = true, true
		for _, later := range l.upToLocked(drawn) {
			later.leaveGateLocked() // or it could keep the gate from the group, for which it waits
		}
	case errors.Is(err, zkconn.ErrNoNode), errors.Is(err, zkconn.ErrNodeExists):
		again = true // a directory came or went since we looked
	}
	l.forgetDirsLocked()
	for _, t := range g.tickets {
		t.becomeDrawnLocked()
	}
	for _, t := range l.upToLocked(drawn) {
		t.joinGateLocked()
	}
	if !again {
		for _, t := range slices.Backward(g.tickets) {
			t.finishLocked(err)
		}
	}
}

// findLostNodes learns what became of a write that has had no reply. Without the
// barrier, its nodes could still appear after the listing. If they are not there, its
// error is ErrNoReply.
func (l *line) findLostNodes(g *group) (names [][]string, zxid int64, err error) {
	s := g.tickets[0].session
	if err = s.Barrier(context.Background()); err == nil {
		names, zxid, err = l.findNodes(s, g.ids)
	}
	switch {
	case err != nil:
		s.Stick()
		return nil, 0, err
	case slices.ContainsFunc(names, func(own []string) bool { return own != nil }):
		return names, zxid, nil
	case g.write.MayStray:
		s.Retire()
		s.Go(func() { l.removeStrays(s, g.ids) })
	}
	return nil, 0, zkconn.ErrNoReply
}

// findNodes returns the names of the nodes that have each of the sorted ids.
func (l *line) findNodes(s *session.Session, ids []string) (names [][]string, zxid int64, err error) {
	nodes, zxid, err := ReadLine(context.Background(), s, l.dir, s.List(l.dir, 0))
	names = make([][]string, len(ids))
	for _, node := range nodes {
		if i, ours := slices.BinarySearch(ids, node.ID()); ours {
			names[i] = append(names[i], node.Name)
		}
	}
	return names, zxid, err
}

// removeStrays looks out for the nodes of a write that no ticket waits for any more,
// for as long as its session lives.
func (l *line) removeStrays(s *session.Session, ids []string) {
	for {
		select {
		case <-time.After(s.BeatInterval()):
		case <-s.Done():
			return
		}
		names, _, _ := l.findNodes(s, ids) // the next time may do better
		var deletes []*session.Request
		for _, name := range slices.Concat(names...) {
			deletes = append(deletes, s.Write(session.Delete(l.dir+"/"+name)))
		}
		if len(deletes) > 0 && errors.Join(session.SettleAll(context.Background(), deletes)...) == nil {
			l.queue.sweeper.sweepSoon(l.dir)
			return
		}
	}
}
