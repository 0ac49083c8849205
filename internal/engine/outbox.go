package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/seawall/seawall/modules"
)

const (
	// maxPending is how many invalidations wait for the store before they
	// collapse into those of whole endpoints.
	maxPending = 10_000
	// deliveryChunk keeps one delivery well within the store's timeout.
	deliveryChunk  = 200
	redeliverEvery = 250 * time.Millisecond
)

// outbox holds the invalidations that the store has not confirmed. Each has one
// pending count in the journal, which hides what it covers from reads.
type outbox struct {
	woken chan struct{}
	// flushing is full through a delivery, so that Close waits for one.
	flushing chan struct{}

	mu      sync.Mutex
	waiting map[modules.Subject]struct{}
	sending int
}

func (o *outbox) init() {
	o.woken, o.flushing = make(chan struct{}, 1), make(chan struct{}, 1)
	o.waiting = map[modules.Subject]struct{}{}
}

func (o *outbox) wake() {
	select {
	case o.woken <- struct{}{}:
	default:
	}
}

func (o *outbox) size() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiting) + o.sending
}

// deliver sends invalidations that are pending in the journal. Those that fail
// go to the outbox.
func (e *Engine) deliver(ctx context.Context, subjects []modules.Subject) error {
	left, err := e.send(ctx, subjects)
	if err != nil {
		e.postpone(left)
		e.outbox.wake()
		return fmt.Errorf("%w: %w", modules.ErrPending, err)
	}
	return nil
}

func (e *Engine) send(ctx context.Context, subjects []modules.Subject) (left []modules.Subject, err error) {
	for len(subjects) > 0 {
		chunk := subjects[:min(len(subjects), deliveryChunk)]
		if store := e.Store(); store != nil {
			if err := store.Invalidate(ctx, chunk); err != nil {
				return subjects, err
			}
		}
		e.journal.settle(chunk)
		subjects = subjects[len(chunk):]
	}
	return nil, nil
}

// sendSingly keeps the subjects of a part of the store that is down from holding
// up the others. Such a part refuses them without a wait.
func (e *Engine) sendSingly(ctx context.Context, subjects []modules.Subject) (left []modules.Subject) {
	for i := range subjects {
		if _, err := e.send(ctx, subjects[i:i+1]); errors.Is(err, modules.ErrStoreDown) {
			left = append(left, subjects[i])
		} else if err != nil {
			return append(left, subjects[i:]...)
		}
	}
	return left
}

func (e *Engine) postpone(subjects []modules.Subject) {
	o := &e.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	var repeats []modules.Subject
	for _, s := range subjects {
		if _, waiting := o.waiting[s]; waiting {
			repeats = append(repeats, s)
		}
		o.waiting[s] = struct{}{}
	}
	if len(repeats) > 0 {
		e.journal.settle(repeats)
	}
	if len(o.waiting) > maxPending {
		e.collapseLocked()
	}
}

// collapseLocked replaces each key by its endpoint, and any tag by all of them.
func (e *Engine) collapseLocked() {
	fine := slices.Collect(maps.Keys(e.outbox.waiting))
	coarse := map[modules.Subject]struct{}{}
	anyTag := false
	for _, s := range fine {
		if endpoint, ok := endpointOf(s); ok {
			coarse[endpointSubject(endpoint)] = struct{}{}
		} else {
			anyTag = true
		}
	}
	if anyTag {
		for _, s := range e.Policy().Endpoints {
			coarse[endpointSubject(s.Scope.Endpoint)] = struct{}{}
		}
	}
	e.journal.distrust(slices.Collect(maps.Keys(coarse)))
	e.journal.settle(fine)
	e.outbox.waiting = coarse
	e.log.Warn("too many invalidations wait for the store, so whole endpoints will be invalidated", "endpoints", len(coarse))
}

// flushOutbox tries to deliver everything, and returns how much is left.
func (e *Engine) flushOutbox(ctx context.Context) int {
	o := &e.outbox
	o.flushing <- struct{}{}
	defer func() { <-o.flushing }()

	o.mu.Lock()
	subjects := slices.Collect(maps.Keys(o.waiting))
	o.waiting, o.sending = map[modules.Subject]struct{}{}, len(subjects)
	o.mu.Unlock()

	left, err := e.send(ctx, subjects) // the store reports its own trouble
	if errors.Is(err, modules.ErrStoreDown) {
		left = e.sendSingly(ctx, left)
	}
	e.postpone(left)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.sending = 0
	return len(o.waiting)
}

func (e *Engine) redeliver() {
	var again <-chan time.Time
	for {
		select {
		case <-e.ctx.Done():
			return
		case <-e.outbox.woken:
			// While the store is down, each new failure need not retry all the rest.
			if again != nil && e.storeDown() {
				continue
			}
		case <-again:
		}
		if again = nil; e.flushOutbox(e.ctx) > 0 {
			again = time.After(redeliverEvery)
		}
	}
}

func (e *Engine) storeDown() bool {
	l := e.current.Load().links[""]
	return l != nil && l.isDown()
}
