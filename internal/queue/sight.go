package queue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// A line of longLine nodes or more is not listed again while it is enough to ask
// after a sixteenth of them. So the bytes read stay in proportion to its length.
const (
	longLine     = 128
	recheckShare = 16
)

// A sight is a directory's contenders at one moment, as one ticket sees them.
type sight struct {
	ahead []znode.Node
	rest  []znode.Node // the ticket's own nodes, and those behind
	zxid  int64

	// whole is ahead and rest together. It is nil if rest is from an older listing.
	whole   []znode.Node
	checked znode.Claim // the company that whole is known to suit
	leaving []*ticket   // this client's tickets on their way out, which it may show
	granted bool        // it has just given a ticket its turn, and may do for the next
}

// A listing is a request for one.
type listing struct {
	request *session.Request
	leaving []*ticket
}

// list asks for a listing, with a watch if w is set.
func (l *line) list(s *session.Session, w *session.Watcher) *listing {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listLocked(s, w)
}

func (l *line) listLocked(s *session.Session, w *session.Watcher) *listing {
	asked := &listing{leaving: slices.Collect(maps.Keys(l.leaving))}
	if length := max(l.length, len(l.tickets)); w != nil {
		asked.request = w.List(l.dir, length)
	} else {
		asked.request = s.List(l.dir, length)
	}
	return asked
}

// look finds out, as cheaply as it can, what is ahead of a contending ticket.
func (t *ticket) look(first *listing, w *session.Watcher, watch bool) (seen sight, err error) {
	l := t.line
	l.mu.Lock()
	if t.phase != contending {
		l.mu.Unlock()
		return sight{}, context.Canceled
	}
	last := l.seen
	l.seen.granted, l.looking = false, true
	l.mu.Unlock()
	at, known := znode.Find(last.rest, t.names)
	switch {
	case watch:
		seen, err = t.read(l.list(t.session, w))
	case first != nil:
		if seen, err = t.read(first); errors.Is(err, errRemoved) && first.request.Zxid < t.created {
			seen, err = t.read(l.list(t.session, nil)) // the write was repeated, and so overtaken
		}
	case known && last.granted && last.whole != nil:
		seen, err = t.locate(last)
	case known && len(last.rest) >= longLine && (len(last.ahead)+at)*recheckShare <= len(last.rest):
		seen, err = t.recheck(slices.Concat(last.ahead, last.rest[:at]), last.rest[at:])
	default:
		seen, err = t.read(l.list(t.session, nil))
	}
	l.update(func() {
		if l.looking = false; err == nil && l.headLocked() != nil {
			l.seen = seen
		}
		seen.leaving = slices.AppendSeq(slices.Clip(seen.leaving), maps.Keys(l.leaving))
	})
	return seen, err
}

// read waits for a listing. A turn needs one that shows our own node: otherwise a
// ticket whose node was removed would take an empty line for its turn.
func (t *ticket) read(asked *listing) (sight, error) {
	nodes, zxid, err := ReadLine(t.wanted, t.session, t.line.dir, asked.request)
	if err != nil {
		return sight{}, err
	}
	t.line.mu.Lock()
	t.line.length = len(nodes)
	t.line.mu.Unlock()
	return t.locate(sight{whole: nodes, zxid: zxid, leaving: asked.leaving})
}

func (t *ticket) locate(seen sight) (sight, error) {
	at, found := znode.Find(seen.whole, t.names)
	if !found {
		return sight{}, errRemoved
	}
	if company := t.spec.Company(); seen.checked != company {
		if err := company.Check(seen.whole); err != nil {
			return sight{}, err
		}
		seen.checked = company
	}
	seen.ahead, seen.rest, seen.granted = seen.whole[:at], seen.whole[at:], false
	return seen, nil
}

// recheck asks after the nodes that were ahead, and then after the ticket's own. No
// other can have come in between, unless by a downgrade.
func (t *ticket) recheck(ahead, rest []znode.Node) (sight, error) {
	l := t.line
	if slices.ContainsFunc(ahead, znode.Node.MayDowngrade) {
		return t.read(l.list(t.session, nil))
	}
	l.mu.Lock()
	seen := sight{rest: rest, leaving: slices.Collect(maps.Keys(l.leaving))}
	l.mu.Unlock()
	asked := slices.Concat(ahead, rest[:len(t.names)])
	stats := statAll(t.session, l.dir, asked)
	for i, err := range session.SettleAll(t.wanted, stats) {
		switch missing := errors.Is(err, zkconn.ErrNoNode); {
		case err != nil && !missing:
			return t.read(l.list(t.session, nil)) // a listing needs no leave to read others' nodes
		case missing && i >= len(ahead):
			return sight{}, errRemoved
		case !missing && i < len(ahead):
			seen.ahead = append(seen.ahead, asked[i])
		}
		seen.zxid = max(seen.zxid, stats[i].Zxid)
	}
	return seen, nil
}

func statAll(s *session.Session, dir string, nodes []znode.Node) []*session.Request {
	stats := make([]*session.Request, len(nodes))
	for i, node := range nodes {
		stats[i] = s.Stat(dir + "/" + node.Name)
	}
	return stats
}

// withoutLeaving returns the nodes ahead but for those of this client's leaving
// tickets, and one of those tickets.
func (s sight) withoutLeaving() (staying []znode.Node, going *ticket) {
	if len(s.leaving) == 0 {
		return s.ahead, nil
	}
	owners := map[string]*ticket{}
	l := s.leaving[0].line
	l.mu.Lock()
	for _, t := range s.leaving {
		for _, name := range t.names {
			owners[name] = t
		}
	}
	l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.ahead), func(n znode.Node) bool {
		going = cmp.Or(owners[n.Name], going)
		return owners[n.Name] != nil
	}), going
}

// awaits reports whether someone is known to wait for t.
func (s sight) awaits(t *ticket) bool {
	return slices.ContainsFunc(s.rest[len(t.names):], func(n znode.Node) bool { return znode.Conflict(t.spec.mode(), n.Mode) })
}

// ReadLine waits for a listing of dir, and returns its contenders in order. A missing
// directory has none.
func ReadLine(ctx context.Context, s *session.Session, dir string, listing *session.Request) (nodes []znode.Node, zxid int64, err error) {
	for ; ; listing = s.List(dir, len(nodes)) {
		if err := listing.Settle(ctx); errors.Is(err, zkconn.ErrNoNode) {
			return nil, listing.Zxid, nil
		} else if err != nil {
			return nil, 0, err
		}
		var worn bool
		if nodes, worn = znode.Contenders(listing.Result().Names); !worn {
			return nodes, listing.Zxid, nil
		}
		stats := statAll(s, dir, nodes)
		if err := errors.Join(session.SettleAll(ctx, stats)...); errors.Is(err, zkconn.ErrNoNode) {
			continue // the listing's zxid is older than that node's delete
		} else if err != nil {
			return nil, 0, err
		}
		for i, stat := range stats {
			nodes[i].Czxid = stat.Result().Stat.Czxid
		}
		slices.SortFunc(nodes, znode.Compare)
		return nodes, listing.Zxid, nil
	}
}
