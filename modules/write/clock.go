package write

import (
	"sync"
	"time"
)

// serverClock follows the store's clock, from the times in its replies.
type serverClock struct {
	mu sync.Mutex
	// The server's clock showed at least micros at the local time at.
	micros int64
	at     time.Time
}

// earliest is the least that the server's clock can show at t, or 0 if unknown.
func (c *serverClock) earliest(t time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.earliestLocked(t)
}

func (c *serverClock) earliestLocked(t time.Time) int64 {
	if c.at.IsZero() {
		return 0
	}
	return c.micros + t.Sub(c.at).Microseconds()
}

// observe takes a reading that the server made between sent and received. The
// quickest reply says the most, unless a later one shows a clock set back.
func (c *serverClock) observe(micros int64, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if micros > c.earliestLocked(received) || micros < c.earliestLocked(sent) {
		c.micros, c.at = micros, received
	}
}

// alarm wakes the drainer at the earliest time that anyone has asked for.
type alarm struct {
	mu    sync.Mutex
	at    time.Time
	moved chan struct{}
}

func (a *alarm) set(in time.Duration) {
	at := time.Now().Add(in)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.at.IsZero() || at.Before(a.at) {
		a.at = at
		select {
		case a.moved <- struct{}{}:
		default:
		}
	}
}

// wait returns when the alarm, which must be set, rings or stop is closed.
func (a *alarm) wait(stop <-chan struct{}) {
	for {
		a.mu.Lock()
		left := time.Until(a.at)
		if left <= 0 {
			a.at = time.Time{}
		}
		a.mu.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-a.moved:
		case <-stop:
			return
		}
	}
}
