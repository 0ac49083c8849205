package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/seawall/seawall/modules"
)

// maxRereads bounds how often a flight finds the store's entry changed, and of
// no use, before it loads without a lease.
const maxRereads = 5

var errExited = errors.New("seawall: the loader ended its goroutine")

// fly runs a flight. Whatever happens, it lands and its lease ends.
func (f *flight) fly(detached context.Context, call modules.Call) {
	e := f.g.e
	ctx, cancel := context.WithTimeoutCause(detached, f.plan.Deadline, modules.ErrTimeout)
	unlink := context.AfterFunc(e.ctx, cancel)
	// A loader that ignores its context holds nobody past the deadline.
	evicted := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		defer close(evicted)
		f.land(f.interrupted(), 0)
		f.release(detached)
	})
	defer func() {
		err := errExited
		if p := recover(); p != nil {
			err = e.panicked(f.scope, p)
		}
		if !disarm() {
			<-evicted // or the store could close before the lease is released
		}
		unlink()
		cancel()
		f.seat.leave()
		f.land(modules.Fail(modules.OutcomeFailed, err), 0)
		f.release(detached)
		f.table.mu.Lock()
		f.table.flying--
		f.table.mu.Unlock()
		f.g.leave()
	}()

	call.Carry = &f.request
	if call.Patience != nil && call.Patience.Leading <= 0 {
		call.Outer = nil // the outer attempt does not wait for this load
	}
	if res, refused := f.rehearse(ctx, call); refused {
		f.landEmpty(res, f.began)
		return
	}
	if f.lookAgain(ctx, &call) {
		f.land(f.answer(), f.found.checked.Load())
		return
	}
	if ctx.Err() != nil {
		f.land(f.interrupted(), 0)
		return
	}
	f.loadAndKeep(ctx, detached, call)
}

func (f *flight) interrupted() modules.Result {
	if f.g.e.ctx.Err() != nil {
		return closed()
	}
	return modules.Fail(modules.OutcomeFailed, modules.ErrTimeout)
}

// lookAgain takes the key's lease, unless it finds that a load has finished
// since the caller looked, which it reports.
func (f *flight) lookAgain(ctx context.Context, call *modules.Call) bool {
	if !f.cached {
		return false
	}
	had := f.found
	renewed := func() bool {
		return f.use == modules.UseFresh && f.found != had && (!call.Reload || had == nil || f.newerThan(had))
	}
	if now := f.g.e.now(); f.quick {
		if f.consider(f.table.get(f.id, now), modules.SourceMemory, call, now); renewed() {
			return true
		}
	}
	// A solo flight on a coalescing endpoint is for a result of the caller's own.
	if !f.usesStore() || f.solo && f.plan.Coalesce != modules.CoalesceNone {
		return false
	}

	claim := modules.Claim{Mode: modules.ClaimShared, TTL: f.plan.Lease}
	if f.plan.Coalesce == modules.CoalesceFleet {
		claim.Mode = modules.ClaimAlone
		claim.Waiting = sync.OnceFunc(func() {
			close(f.elsewhere)
			f.seat.leave()
		})
	}
	for i := 0; i < maxRereads && !call.StoreDown; i++ {
		// The read and the claim share one timeout.
		timeout := f.store.Timeout()
		claim.Seen, claim.Budget = f.seen, max(timeout-f.waited, timeout/10)
		lease, err := f.store.Acquire(ctx, f.ref, claim)
		if err == nil {
			f.lease.Store(&lease)
			break
		}
		if !errors.Is(err, modules.ErrChanged) {
			call.StoreDown = true
		} else if f.fetch(ctx, call); renewed() {
			return true
		}
	}
	if f.found != nil {
		call.Copy = f.copyOf(f.found, f.source, f.use)
	}
	return false
}

// newerThan tells a newer load from another reading of the same one.
func (f *flight) newerThan(had *entry) bool {
	if f.found.stamp != 0 && had.stamp != 0 {
		return f.found.stamp > had.stamp
	}
	return f.found.born > had.born
}

func (f *flight) loadAndKeep(ctx, detached context.Context, call modules.Call) {
	e := f.g.e
	began := e.beginReading()
	var res modules.Result
	for {
		call.Rank = f.bestRank()
		res = f.load(ctx, call)
		if res.Outcome != modules.OutcomeRefused || !f.outranked(call.Rank) {
			break
		}
	}
	if f.primer != nil {
		began = f.primer.began
	}

	switch res.Outcome {
	case modules.OutcomeValue, modules.OutcomeNotFound:
		draft := f.draft(&res, began, f.heldLease())
		f.keepInMemory(draft)
		// Callers do not wait for the store. Other instances wait for the lease.
		f.land(res, began.seq)
		if lease := f.lease.Swap(nil); lease != nil {
			if errors.Is(f.keepInStore(detached, *lease, draft), modules.ErrInvalidated) && f.plan.Hold == 0 {
				f.table.drop(f.id, draft.born)
			}
		}
		return
	case modules.OutcomeCanceled:
		if ctx.Err() != nil {
			res = f.interrupted()
		}
	case modules.OutcomeFailed:
		f.rememberFailure(&res, began)
	case modules.OutcomeRefused:
		f.noteRefusal(call.Rank, &res)
	}
	f.landEmpty(res, began.seq)
}

// landEmpty lands a flight that brings no value.
func (f *flight) landEmpty(res modules.Result, loaded uint64) {
	if res.Outcome.Degrades() && f.stale && f.use >= modules.UseStale && f.plan.Keep > 0 {
		f.site.degraded(res.Err) // callers who did not wait never learn of it
	}
	f.land(res, loaded)
}

func (f *flight) rememberFailure(res *modules.Result, began reading) {
	if !f.cached || res.Pause <= 0 || res.NoStore || tooStrict(res) {
		return
	}
	now := f.g.e.now()
	en := &entry{id: f.id, value: failure{res.Err}, born: now, fresh: res.Pause, subjects: f.table.pack(f.ref.Known)}
	en.checked.Store(began.seq)
	f.table.put(en, now)
}

func (f *flight) heldLease() modules.Lease {
	if lease := f.lease.Load(); lease != nil {
		return *lease
	}
	return nil
}

func (f *flight) release(ctx context.Context) {
	if lease := f.lease.Swap(nil); lease != nil {
		(*lease).Release(ctx)
	}
}

// micros converts a duration for arithmetic on stamps.
func micros(d time.Duration) modules.Stamp { return modules.Stamp(d.Microseconds()) }
