package gate

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/seawall/seawall/modules"
)

// Slots limits the calls in flight. The zero value admits nothing until it is
// Set.
type Slots struct {
	mu         sync.Mutex
	size, used int
	line       list.List // of *waiter without a lender
	inner      list.List // of *waiter with one
	tally      Tally
}

// Slot is the right to one call in flight, and the context for that call. Calls
// made with that context may borrow the slot in turn, so a holder that waits
// for them cannot starve itself.
type Slot struct {
	context.Context
	slots *Slots

	lender *Slot // nil for a slot that counts in Slots.used
	users  int   // the holder, its borrower, and those who wait to borrow
	lent   bool
}

type waiter struct {
	slot   *Slot
	rank   modules.Rank
	lender *Slot
	served chan struct{}
}

// Value finds the slot under its Slots.
func (s *Slot) Value(key any) any {
	if key == s.slots {
		return s
	}
	return s.Context.Value(key)
}

// Release ends the holder's use. The slot is free once its borrowers are done.
func (s *Slot) Release() {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	s.slots.drop(s)
	s.slots.serve()
}

// Set changes the number of slots. Calls in flight keep theirs.
func (s *Slots) Set(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = size
	s.serve()
}

// Tally returns the counts so far, and the slots in use.
func (s *Slots) Tally() (t Tally, used int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t = s.tally
	t.Waiting = s.waiting()
	return t, s.used
}

// Take returns a slot, or nil. A needy caller waits for up to wait.
func (s *Slots) Take(ctx context.Context, rank modules.Rank, wait time.Duration) *Slot {
	return s.take(ctx, nil, rank, wait)
}

// Borrow is Take for a call that the holder of the context's slot is waiting
// for. Whatever its rank, it waits as long as its context lasts, since its
// turn comes unless the present borrower is waiting for it.
func (s *Slots) Borrow(ctx context.Context, rank modules.Rank, wait time.Duration) *Slot {
	lender, _ := ctx.Value(s).(*Slot)
	return s.take(ctx, lender, rank, wait)
}

func (s *Slots) take(ctx context.Context, lender *Slot, rank modules.Rank, wait time.Duration) *Slot {
	if ctx.Err() != nil {
		return nil
	}
	w := waiter{slot: &Slot{Context: ctx, slots: s}, rank: rank, lender: lender}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Asked++
	if w.lender != nil && w.lender.users == 0 {
		w.lender = nil // the context has outlived its slot
	}
	if s.grant(&w) {
		return w.slot
	}
	mayQueue := w.lender != nil || rank == modules.RankNeedy && wait > 0
	if mayQueue && s.waiting() < MaxWaiting && s.queue(ctx, w, wait) {
		return w.slot
	}
	s.tally.deny(rank)
	return nil
}

func (s *Slots) waiting() int { return s.line.Len() + s.inner.Len() }

// grant makes w's slot real if it can be borrowed or one is free. Nobody passes
// a waiter, because serve leaves no slot free while there is a line.
func (s *Slots) grant(w *waiter) bool {
	switch {
	case w.lender != nil && !w.lender.lent:
		w.lender.lent = true
		w.lender.users++
		w.slot.lender = w.lender
	case s.used+reserve(w.rank, s.size) < s.size && (w.rank == modules.RankNeedy || s.line.Len() == 0):
		s.used++
	default:
		return false
	}
	w.slot.users = 1
	return true
}

// queue waits for serve to grant w. It gives up the lock while it sleeps.
func (s *Slots) queue(ctx context.Context, w waiter, wait time.Duration) bool {
	s.tally.Queued++
	w.served = make(chan struct{})
	line, expired := &s.inner, (<-chan time.Time)(nil)
	if w.lender == nil {
		line, expired = &s.line, time.After(wait)
	} else {
		w.lender.users++
	}
	place := line.PushBack(&w)

	s.mu.Unlock()
	select {
	case <-w.served:
	case <-expired:
	case <-ctx.Done():
	}
	s.mu.Lock()

	line.Remove(place)
	if w.lender != nil {
		s.drop(w.lender)
		s.serve()
	}
	return w.slot.users > 0
}

// drop ends one use of a slot, and gives it back if that was the last.
func (s *Slots) drop(slot *Slot) {
	if slot.users--; slot.users > 0 {
		return
	}
	if slot.lender == nil {
		s.used--
		return
	}
	slot.lender.lent = false
	s.drop(slot.lender)
}

// serve grants what it can, first to inner calls, whose holders are waiting.
func (s *Slots) serve() {
	for place := s.inner.Front(); place != nil; {
		next := place.Next()
		s.admit(&s.inner, place)
		place = next
	}
	for more := true; more && s.line.Len() > 0; {
		more = s.admit(&s.line, s.line.Front())
	}
}

func (s *Slots) admit(line *list.List, place *list.Element) bool {
	w := place.Value.(*waiter)
	if !s.grant(w) {
		return false
	}
	line.Remove(place)
	close(w.served)
	return true
}
