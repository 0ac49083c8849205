package redisstore

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

type callKind uint8

const (
	callEntry    callKind = iota // HGET key variant, and the time
	callMarker                   // GET key, once for all in a batch
	callCommand                  // args, on the server that has key
	callAnywhere                 // args, on any server that is up
)

// call is one command for Redis.
type call struct {
	kind         callKind
	key, variant string
	args         []any
	script       *script // what args run, for a server that has not seen it

	node  *node
	reply reply
}

// reply is the result of a call. A missing key is no error.
type reply struct {
	data []byte        // of an entry or a marker
	now  modules.Stamp // of an entry
	list []string      // of a command
	err  error
}

// exchange is one caller's calls, and its wait for their replies. The caller
// can leave at any time, as the sending is done by the nodes, or over a line
// that it can hang up.
type exchange struct {
	store *store
	calls []call
	// force sends the calls to a node that is down.
	force    bool
	deadline time.Time
	// shares has one element for each node that has calls to answer.
	shares  []share
	pending atomic.Int32
	done    signal
	timer   *time.Timer
	// abandoned is why the caller left. The nodes then still own the calls.
	abandoned error
}

// share is the part of an exchange that goes to one node.
type share struct {
	exchange *exchange
	node     *node
	answered atomic.Bool
}

func (s *store) newExchange() *exchange {
	if x, ok := s.exchanges.Get().(*exchange); ok {
		return x
	}
	return &exchange{store: s, done: newSignal(), timer: time.NewTimer(modules.Forever)}
}

func (x *exchange) recycle() {
	const keep = 1024
	if x.abandoned == nil && cap(x.calls) <= keep {
		clear(x.calls)
		clear(x.shares)
		x.calls, x.shares, x.force = x.calls[:0], x.shares[:0], false
		x.store.exchanges.Put(x)
	}
}

func (x *exchange) add(c call) { x.calls = append(x.calls, c) }

// do sends the calls, and waits until all are answered or it is too late.
func (x *exchange) do(ctx context.Context, patience time.Duration) {
	x.deadline = time.Now().Add(patience)
	x.timer.Reset(patience)
	defer x.timer.Stop()

	if err := x.admit(ctx); err != nil {
		for i := range x.calls {
			x.calls[i].reply.err = err
		}
		return
	}
	if x.route(); len(x.shares) == 0 {
		return
	}
	if first := &x.shares[0]; len(x.shares) == 1 && first.node.direct.read(ctx, first) {
		return
	}
	x.pending.Store(int32(len(x.shares)))
	for i := range x.shares {
		x.shares[i].node.enqueue(&x.shares[i])
	}

	select {
	case <-x.done:
	case <-ctx.Done():
		x.abandoned = ctx.Err()
	case <-x.store.ctx.Done():
		x.abandoned = modules.ErrClosed
	case <-x.timer.C:
		x.abandoned = x.store.errTimeout
		for i := range x.shares {
			if share := &x.shares[i]; !share.answered.Load() && !x.force {
				share.node.suspect()
			}
		}
	}
}

func (x *exchange) admit(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case x.store.ctx.Err() != nil:
		return errClosed
	case x.force:
		return nil
	}
	return x.store.listener.awaitFirst(ctx, x.timer.C)
}

// onlyReads reports whether the calls can be sent twice without harm.
func (x *exchange) onlyReads() bool {
	return !slices.ContainsFunc(x.calls, func(c call) bool { return c.kind != callEntry && c.kind != callMarker })
}

func (x *exchange) route() {
	for i := range x.calls {
		c := &x.calls[i]
		n, err := x.nodeFor(c)
		if err != nil || !x.force && !n.up() {
			c.node, c.reply.err = nil, modules.ErrStoreDown
			continue
		}
		if c.node = n; x.shareOf(n) == nil {
			x.shares = append(x.shares, share{exchange: x, node: n})
		}
	}
}

func (x *exchange) nodeFor(c *call) (*node, error) {
	switch {
	case c.node != nil:
		return c.node, nil
	case c.kind != callAnywhere:
		return x.store.topology.route(c.key)
	}
	nodes := x.store.topology.nodes()
	if i := slices.IndexFunc(nodes, (*node).up); i >= 0 {
		return nodes[i], nil
	}
	return nil, modules.ErrStoreDown
}

func (x *exchange) shareOf(n *node) *share {
	for i := range x.shares {
		if x.shares[i].node == n {
			return &x.shares[i]
		}
	}
	return nil
}

// reply returns the result of the i-th call, after do.
func (x *exchange) reply(i int) reply {
	c := &x.calls[i]
	if x.abandoned != nil && c.node != nil && !x.shareOf(c.node).answered.Load() {
		return reply{err: x.abandoned}
	}
	return c.reply
}

func (x *exchange) firstError() error {
	for i := range x.calls {
		if err := x.reply(i).err; err != nil {
			return err
		}
	}
	return nil
}

// calls yields the calls of the share.
func (s *share) calls(yield func(*call) bool) {
	calls := s.exchange.calls
	for i := range calls {
		if c := &calls[i]; c.node == s.node && !yield(c) {
			return
		}
	}
}

// finish hands the calls back to the caller. The node must not touch them again.
func (s *share) finish() {
	x := s.exchange
	s.node.load.Add(-1)
	s.answered.Store(true)
	if x.pending.Add(-1) == 0 {
		x.done.send()
	}
}

func (s *share) fail(err error) {
	for c := range s.calls {
		c.reply.err = err
	}
	s.finish()
}
