package write

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seawall/seawall/modules"
)

const (
	shortestPause = 20 * time.Millisecond
	longestPause  = time.Second
)

// pace fits the rounds to what the guards and the origin let through, so that a
// backlog is neither claimed nor refused over and over.
type pace struct {
	size    int
	backoff time.Duration
}

// after returns how long to pause before the next round, whatever is due.
func (p *pace) after(r *round, most int) time.Duration {
	switch {
	case r.refused > 0:
		p.size = max(r.claimed-r.refused, 1)
	case r.claimed == p.size:
		p.size = min(2*p.size, most)
	}
	if r.err == nil || r.done > 0 {
		p.backoff = 0
	} else {
		p.backoff = min(max(2*p.backoff, shortestPause), longestPause)
	}
	if r.retryAfter > 0 {
		return min(max(r.retryAfter, shortestPause), 5*longestPause)
	}
	return p.backoff
}

// follow saves what becomes due, until the policy is retired.
func (q *queue) follow(ctx context.Context) {
	p := pace{size: q.Parallel}
	for q.takeTurn(ctx) {
		if q.closing.Load() {
			<-q.turn
			return
		}
		r := q.round(p.size, 0)
		<-q.turn

		full := r.claimed == p.size
		if pause := p.after(r, q.Parallel); pause > 0 {
			sleep(ctx, pause)
		} else if !full {
			// The floor gathers keys that become due one by one into batches.
			q.alarm.set(min(max(r.next, min(q.Flush/10, 100*time.Millisecond)), q.idle))
			q.alarm.wait(ctx.Done())
		}
	}
}

func (q *queue) takeTurn(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case q.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// close saves what was queued by now, and says what is left.
func (q *queue) close(ctx context.Context, inUse bool) error {
	q.closing.Store(true)
	defer q.cancel()
	if !inUse || len(q.savers()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, q.DrainFor)
	defer cancel()
	context.AfterFunc(ctx, q.cancel)

	// A save that ignores its context must not hold Close for ever.
	done := make(chan error, 1)
	go func() { done <- q.remains(q.empty(ctx)) }()
	select {
	case err := <-done:
		return err
	case <-time.After(q.DrainFor + longestPause):
		return q.remains(int(q.waiting.Load()), 0, errStuck)
	}
}

var errStuck = errors.New("a save or the store has not answered")

func (q *queue) remains(left, dead int, cause error) error {
	var errs []error
	if left > 0 {
		err := fmt.Errorf("seawall: %s: %d keys have %s that stay in the store, for another instance or the next start", q.host.Scope(), left, q.noun)
		if cause != nil {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		errs = append(errs, err)
	}
	if dead > 0 {
		errs = append(errs, fmt.Errorf("seawall: %s: the %s of %d keys became dead letters", q.host.Scope(), q.noun, dead))
	}
	return errors.Join(errs...)
}

// empty runs rounds until nothing is left of what was queued when it began.
func (q *queue) empty(ctx context.Context) (left, dead int, cause error) {
	if !q.takeTurn(ctx) {
		return int(q.waiting.Load()), 0, nil
	}
	defer func() { <-q.turn }()
	_, began, err := q.run(ctx, renewScript, "", "0") // only to learn the time
	left = int(q.waiting.Load())
	if err != nil {
		return left, 0, err
	}
	// A key that was saved may have more behind it, so only a claim can say "none".
	for p := (pace{size: q.Parallel}); ctx.Err() == nil && !errors.Is(cause, modules.ErrStoreDown) && !errors.Is(cause, modules.ErrClosed); {
		r := q.round(p.size, began)
		if r.err != nil && ctx.Err() == nil {
			cause = r.err
		}
		if r.answered {
			if left, dead = r.left-r.done, dead+r.dead; r.left == 0 {
				break
			}
		}
		if pause := p.after(r, q.Parallel); pause > 0 || r.done == 0 {
			sleep(ctx, max(pause, shortestPause))
		}
	}
	return left, dead, cause
}
