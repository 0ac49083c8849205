package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// lanes is how many pipelines a node has in flight. More would shorten the
	// wait for a free one, and make each carry less.
	lanes     = 4
	queueSize = 8192

	probeEvery = 100 * time.Millisecond
	// hangAfter is how long probes must go unanswered to open the breaker.
	hangAfter = 100 * time.Millisecond
)

var errQueueFull = errors.New("too many calls are waiting for Redis")

// The states of a node's breaker.
const (
	stateUp int32 = iota
	stateDown
	// stateReturning is a node that answers again, but whose reads wait until
	// the listener knows whether it has missed anything.
	stateReturning
)

// node is one server, with its queue and its breaker.
type node struct {
	store  *store
	client redis.UniversalClient
	name   string
	queue  chan *share
	load   atomic.Int32 // how many shares are queued or under way
	direct direct
	doubt  signal
	ctx    context.Context
	stop   context.CancelFunc

	mu    sync.Mutex // keeps the reports of health in the order of the states
	state atomic.Int32
}

func newNode(s *store, client redis.UniversalClient, name string) *node {
	if plain, ok := client.(*redis.Client); ok && s.owned == nil {
		client = plain.WithTimeout(s.linkTimeout) // a view of the same pool
	}
	n := &node{store: s, client: client, name: name, queue: make(chan *share, queueSize), doubt: newSignal()}
	n.direct.node, n.direct.wanted = n, newSignal()
	n.ctx, n.stop = context.WithCancel(s.ctx)
	return n
}

func (n *node) start() {
	for range lanes {
		n.store.workers.Go(newBatch(n, n.client).serve)
	}
	n.store.workers.Go(n.watch)
	// A line would bypass the hooks of an application's client, and would not
	// follow Sentinel to a new master.
	if plain, ok := n.client.(*redis.Client); ok && n.store.owned != nil && n.store.keys.echo == "" {
		n.store.workers.Go(func() { n.direct.keep(plain.Options()) })
	}
}

func (n *node) up() bool { return n.state.Load() == stateUp }

func (n *node) answers() bool { return n.state.Load() != stateDown && n.ctx.Err() == nil }

func (n *node) enqueue(s *share) {
	n.load.Add(1)
	select {
	case n.queue <- s:
	default:
		s.fail(errQueueFull)
	}
}

// suspect has the node probed. Probes decide, and not calls, so that a hang is
// found as fast at one call a minute as at thousands a second.
func (n *node) suspect() { n.doubt.send() }

// failed takes note of an error from the server or the network.
func (n *node) failed(err error) {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && !op.Timeout() {
		n.trip(err)
	}
	if redis.IsReadOnlyError(err) {
		n.direct.drop()
	}
	if redis.IsOOMError(err) || redis.IsReadOnlyError(err) {
		n.store.writeRefused(err)
	} else if !isWrongType(err) {
		n.suspect()
	}
}

func isWrongType(err error) bool { return err != nil && redis.HasErrorPrefix(err, "WRONGTYPE") }

// trip opens the breaker. Only watch closes it.
func (n *node) trip(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() == nil && n.state.Swap(stateDown) == stateUp {
		n.store.health.set(n, fmt.Errorf("%s: %w", n.name, cause))
		n.direct.drop()
		n.store.topology.changed()
		n.store.listener.check.send()
	}
}

// retire stops a node that has no keys any more.
func (n *node) retire() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stop()
	n.store.health.set(n, nil)
}

func (n *node) watch() {
	// This makes a connection before any call needs one. A slow handshake is no fault.
	_ = n.ping()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.doubt:
		}
		if n.up() {
			if err := n.examine(); err != nil {
				n.trip(err)
			}
		}
		for !n.up() && pause(n.ctx, probeEvery, nil) {
			n.attemptReturn()
		}
	}
}

// examine returns an error if the node is not fit for use. One slow reply on a
// busy machine is not enough for that.
func (n *node) examine() error {
	start := time.Now()
	for probes := 1; ; probes++ {
		err := n.ping()
		slow := errors.Is(err, n.store.errTimeout)
		if err == nil || probes >= 2 && (!slow || time.Since(start) >= hangAfter) {
			return err
		}
	}
}

func (n *node) attemptReturn() {
	if n.ping() != nil {
		return
	}
	n.state.Store(stateReturning)
	pause(n.ctx, 2*n.store.linkTimeout, n.store.listener.confirm())

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state.CompareAndSwap(stateReturning, stateUp) {
		n.store.health.set(n, nil)
	}
}

func (n *node) ping() error { return n.probe("ping").err }

// probe sends a command even if the node is down. It goes through the queue, so
// that it also finds lanes that are stuck.
func (n *node) probe(args ...any) reply {
	x := n.store.newExchange()
	defer x.recycle()
	x.force = true
	x.add(call{kind: callCommand, args: args, node: n})
	x.do(n.ctx, n.store.timeout)
	return x.reply(0)
}
