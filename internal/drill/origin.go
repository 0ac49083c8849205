package drill

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// longestQueue is the wait past which an overloaded origin turns calls away.
const longestQueue = 500 * time.Millisecond

var (
	errOriginDown = errors.New("the origin is down")
	errOverloaded = errors.New("the origin is overloaded")
)

// origin stands in for a database. Past its capacity calls queue, and so slow
// down, until the queue is full and they fail.
type origin struct {
	latency time.Duration
	// cost is how much of the origin's time one call takes: 1/capacity, or zero.
	cost time.Duration

	mu        sync.Mutex
	down      bool
	busyUntil time.Time
	arrivals  []time.Time
	loaded    map[string]bool
	writes    map[string]int
	// afterRead, if set, runs once between a read and its answer.
	afterRead map[string]func()
}

func newOrigin(plan Plan) *origin {
	o := &origin{latency: plan.Latency.Duration, loaded: map[string]bool{}, writes: map[string]int{}, afterRead: map[string]func(){}}
	if plan.Capacity > 0 {
		o.cost = time.Second / time.Duration(plan.Capacity)
	}
	return o
}

func (o *origin) load(ctx context.Context, key string) (Value, error) {
	if err := ctx.Err(); err != nil {
		return Value{}, err // no driver would send it
	}
	value, takes, afterRead, failure := o.admit(key)
	if afterRead != nil {
		afterRead()
	}
	if err := errors.Join(sleep(ctx, takes), failure); err != nil {
		return Value{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.loaded[key] = true
	return value, nil
}

// admit counts a call and settles its fate. A call keeps its place in the queue
// even if its caller leaves, as a query does.
func (o *origin) admit(key string) (value Value, takes time.Duration, afterRead func(), err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	o.arrivals = append(o.arrivals, now)
	backlog := max(o.busyUntil.Sub(now), 0)
	switch {
	case o.down:
		return Value{}, o.latency, nil, errOriginDown
	case backlog > o.latency+longestQueue:
		return Value{}, o.latency, nil, errOverloaded
	}
	o.busyUntil = now.Add(backlog + o.cost)
	afterRead = o.afterRead[key]
	delete(o.afterRead, key)
	// Calls run side by side, so a backlog shorter than one call delays nobody.
	return Value{Key: key, Version: 1 + o.writes[key], Read: now.UnixNano()}, max(o.latency, backlog), afterRead, nil
}

func (o *origin) setDown(down bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.down = down
}

func (o *origin) write(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.writes[key]++
}

// onNextRead has the next load of key call fn after it has read the value.
func (o *origin) onNextRead(key string, fn func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.afterRead[key] = fn
}

// hasServed reports whether any load of key has succeeded.
func (o *origin) hasServed(key string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.loaded[key]
}

// callsSince returns the times of the calls from start on, counted from it.
func (o *origin) callsSince(start time.Time) []time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	first, _ := slices.BinarySearchFunc(o.arrivals, start, time.Time.Compare)
	calls := make([]time.Duration, 0, len(o.arrivals)-first)
	for _, at := range o.arrivals[first:] {
		calls = append(calls, at.Sub(start))
	}
	return calls
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
