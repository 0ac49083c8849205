package redisstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const pingEvery = time.Second

// listener keeps one subscription, and knows when it has had a gap.
type listener struct {
	store *store
	// check asks for a ping, or another attempt to subscribe, right now.
	check signal

	// started is closed once calls no longer wait for the first subscription.
	started   chan struct{}
	isStarted atomic.Bool

	mu        sync.Mutex
	confirmed chan struct{} // closed when a check that begins after now succeeds
}

func newListener(s *store) *listener {
	return &listener{store: s, check: newSignal(), started: make(chan struct{})}
}

// awaitFirst holds back a call until the first subscription, as what it reads
// could otherwise be invalidated unheard.
func (l *listener) awaitFirst(ctx context.Context, timeout <-chan time.Time) error {
	if l.isStarted.Load() {
		return nil
	}
	select {
	case <-l.started:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-timeout:
		l.endWait()
		for _, n := range l.store.topology.nodes() {
			n.suspect()
		}
		return l.store.errTimeout
	}
}

// endWait lets calls go ahead. It reports whether they were still waiting.
func (l *listener) endWait() bool {
	waiting := l.isStarted.CompareAndSwap(false, true)
	if waiting {
		close(l.started)
	}
	return waiting
}

// confirm returns a channel that is closed once the subscription is known to
// work, and any gap in it has been reported.
func (l *listener) confirm() <-chan struct{} {
	defer l.check.send()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.confirmed == nil {
		l.confirmed = make(chan struct{})
	}
	return l.confirmed
}

func (l *listener) awaitingConfirmation() chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.confirmed
}

func (l *listener) settle(confirmed chan struct{}) {
	if confirmed != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(confirmed)
		l.confirmed = nil
	}
}

func (l *listener) run() {
	ctx := l.store.ctx
	for failures := 0; ctx.Err() == nil; {
		nodes := l.answering()
		if len(nodes) == 0 {
			if len(l.store.topology.nodes()) > 0 {
				l.endWait()
			}
			pause(ctx, pingEvery, l.check)
			continue
		}
		n, start := nodes[rand.IntN(len(nodes))], time.Now()
		if err := withoutArguments(l.listen(n)); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			n.failed(err)
			l.endWait()
			// After one failure, the node's probes get to name the cause.
			if failures++; failures > 1 {
				l.store.health.set(l, fmt.Errorf("cannot subscribe to %s: %w", l.store.keys.channel, err))
				pause(ctx, pingEvery, l.check)
			}
		}
		pause(ctx, probeEvery-time.Since(start), nil)
	}
}

func (l *listener) answering() []*node {
	return slices.DeleteFunc(slices.Clone(l.store.topology.nodes()), func(n *node) bool { return !n.answers() })
}

// listen subscribes on n, and returns nil when that subscription is lost.
func (l *listener) listen(n *node) error {
	s := l.store
	sub := n.client.Subscribe(n.ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer sub.Close()
	channels := []string{s.keys.channel}
	if s.keys.echo != "" {
		channels = append(channels, s.keys.echo)
	}
	if err := sub.Subscribe(n.ctx, channels...); err != nil {
		return err
	}
	ctx, lost := context.WithCancel(n.ctx)
	defer lost()
	for range channels {
		if _, err := sub.ReceiveTimeout(ended, s.linkTimeout); err != nil {
			return err
		}
	}

	if !l.endWait() {
		s.host.Missed()
	}
	s.health.set(l, nil)
	l.settle(l.awaitingConfirmation())

	pong := newSignal()
	reader.Go(func() {
		defer lost()
		l.read(sub, pong)
	})
	for pause(ctx, pingEvery, l.check) {
		confirmed := l.awaitingConfirmation()
		if sub.Ping(ended) != nil || !l.awaitPong(ctx, n, pong) || l.leftBehind(n) {
			break
		}
		l.settle(confirmed)
	}
	n.suspect()
	return nil
}

// leftBehind reports whether Sentinel has named another master than the one that
// has the subscription. Go-redis moves only the other connections, and an old
// master that is still alive goes on answering pings.
func (l *listener) leftBehind(n *node) bool {
	if l.store.keys.echo == "" {
		return false
	}
	r := n.probe("publish", l.store.keys.echo, "")
	return r.err == nil && r.list[0] == "0"
}

// ended does not disturb a connection that works, but keeps go-redis from
// quietly replacing one that has failed.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (l *listener) read(sub *redis.PubSub, pong signal) {
	for {
		received, err := sub.Receive(ended)
		if err != nil {
			return
		}
		switch received := received.(type) {
		case *redis.Message:
			l.store.receive(received.Payload)
		case *redis.Pong:
			pong.send()
		default: // a subscription that we did not make: there was a gap
			return
		}
	}
}

// awaitPong reports false if the subscription should be replaced. It keeps one
// whose server hangs while there is no other: if that wakes up, nothing is lost.
func (l *listener) awaitPong(ctx context.Context, n *node, pong signal) bool {
	// Counting ticks, and not time, forgives a pause of our own process.
	for overdue := time.Duration(0); overdue < l.store.linkTimeout; overdue += probeEvery {
		select {
		case <-pong:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(probeEvery):
		}
		n.suspect()
		if !n.answers() {
			if slices.ContainsFunc(l.answering(), func(other *node) bool { return other != n }) {
				return false
			}
			overdue = 0
		}
	}
	return false
}
